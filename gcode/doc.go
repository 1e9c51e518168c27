// Package gcode reads, interprets and times the jobs that 3D printers run.
//
// Open gives a Job: its summary, its text and its interpreted commands. A Planner gives the time
// of each move as Marlin, Klipper or RepRapFirmware would run it.
//
// Lengths are in mm, times in seconds, speeds in mm/s and temperatures in °C. Lines and layers
// count from 1.
package gcode
