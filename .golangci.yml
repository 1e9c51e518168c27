version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    # Each layer-N rule names the packages of that layer, and denies them to all lower layers.
    # Tests and test helpers are exempt.
    depguard:
      rules:
        layer-9:
          list-mode: lax
          files: ["!${config-path}/{cmd,bench,internal/server,internal/cli}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/cmd, desc: layer 9}
            - {pkg: github.com/tellwatt/tellwatt/bench, desc: layer 9}
            - {pkg: github.com/tellwatt/tellwatt/internal/server, desc: layer 9}
            - {pkg: github.com/tellwatt/tellwatt/internal/cli, desc: layer 9}
        layer-8:
          list-mode: lax
          files: ["!${config-path}/{cmd,bench,internal/server,internal/cli,internal/web}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/web, desc: layer 8}
        layer-7:
          list-mode: lax
          files: ["!${config-path}/{cmd,bench,internal/server,internal/cli,internal/web,internal/collector,internal/worker,internal/hub}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/collector, desc: layer 7}
            - {pkg: github.com/tellwatt/tellwatt/internal/worker, desc: layer 7}
            - {pkg: github.com/tellwatt/tellwatt/internal/hub, desc: layer 7}
        layer-6:
          list-mode: lax
          files: ["!${config-path}/{cmd,bench,internal/server,internal/cli,internal/web,internal/collector,internal/worker,internal/hub,internal/bus,internal/store}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/bus, desc: layer 6}
            - {pkg: github.com/tellwatt/tellwatt/internal/store, desc: layer 6}
        layer-5:
          list-mode: lax
          files: ["${config-path}/{recording/fileio,model,eval,device,printer,robot,gcode,recording,detect,nn,internal/stats,internal/textfile,internal/syncutil}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/sim, desc: layer 5}
            - {pkg: github.com/tellwatt/tellwatt/internal/capture, desc: layer 5}
            - {pkg: github.com/tellwatt/tellwatt/internal/report, desc: layer 5}
            - {pkg: github.com/tellwatt/tellwatt/internal/domain, desc: layer 5}
        layer-4:
          list-mode: lax
          files: ["${config-path}/{printer,robot,gcode,recording,detect,nn,internal/stats,internal/textfile,internal/syncutil}/**", "!${config-path}/recording/fileio/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/recording/fileio, desc: layer 4}
            - {pkg: github.com/tellwatt/tellwatt/model, desc: layer 4}
            - {pkg: github.com/tellwatt/tellwatt/eval, desc: layer 4}
            - {pkg: github.com/tellwatt/tellwatt/device, desc: layer 4}
        layer-3:
          list-mode: lax
          files: ["${config-path}/{gcode,recording,detect,nn,internal/stats,internal/textfile,internal/syncutil}/**", "!${config-path}/recording/fileio/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/printer, desc: layer 3}
            - {pkg: github.com/tellwatt/tellwatt/robot, desc: layer 3}
        layer-2:
          list-mode: lax
          files: ["${config-path}/{nn,internal/stats,internal/textfile,internal/syncutil}/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/gcode, desc: layer 2}
            - {pkg: github.com/tellwatt/tellwatt/recording, desc: layer 2}
            - {pkg: github.com/tellwatt/tellwatt/detect, desc: layer 2}
        detectors:
          list-mode: lax
          files: ["${config-path}/{gcode,recording,detect,printer,robot}/**", "!${config-path}/recording/fileio/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/textfile/table, desc: links a spreadsheet library}
        printer:
          list-mode: lax
          files: ["${config-path}/printer/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/robot, desc: independent peers}
        robot:
          list-mode: lax
          files: ["${config-path}/robot/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/printer, desc: independent peers}
        bus:
          list-mode: lax
          files: ["${config-path}/internal/bus/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/store, desc: independent peers}
        store:
          list-mode: lax
          files: ["${config-path}/internal/store/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/bus, desc: independent peers}
        collector:
          list-mode: lax
          files: ["${config-path}/internal/collector/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/worker, desc: independent peers}
            - {pkg: github.com/tellwatt/tellwatt/internal/hub, desc: independent peers}
        worker:
          list-mode: lax
          files: ["${config-path}/internal/worker/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/collector, desc: independent peers}
            - {pkg: github.com/tellwatt/tellwatt/internal/hub, desc: independent peers}
        hub:
          list-mode: lax
          files: ["${config-path}/internal/hub/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/collector, desc: independent peers}
            - {pkg: github.com/tellwatt/tellwatt/internal/worker, desc: independent peers}
        web:
          list-mode: lax
          files: ["${config-path}/internal/web/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/bus, desc: use the hub}
        config:
          list-mode: lax
          files: ["${config-path}/internal/server/config/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/hub, desc: server validates}
        hub-services:
          list-mode: lax
          files: ["${config-path}/internal/hub/*/**", "!$test", "!**/*test/**"]
          allow: [github.com/tellwatt/tellwatt/internal/hub/auth]
          deny:
            - {pkg: github.com/tellwatt/tellwatt/internal/hub, desc: inject an interface}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
run:
  allow-serial-runners: true
