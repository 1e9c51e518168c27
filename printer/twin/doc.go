// Package twin is the default method for 3D printers. It trusts the job and the meter, and treats
// what the printer reports as claims.
//
// Package timing holds reported progress to the time that the firmware's planner gives each move.
// Package thermal tracks the heaters and the supply with Kalman filters, and searches their residuals
// for the signatures of faults. Reported settings are held to the job, and the configuration to
// training. NewPrior checks a first print without training. docs/twin.md gives the method's limits.
package twin
