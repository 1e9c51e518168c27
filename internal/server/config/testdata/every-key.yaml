data: /srv/tellwatt
jobs: /srv/jobs
listen: 127.0.0.1:8471
url: https://watch.example
hosts:
  - alias.example
tls:
  certificate: /srv/watch.crt
  key: /srv/watch.key
demo: true
machines:
  - id: voron
    name: Voron 2.4
    group: Workshop
    kind: printer
    devices:
      - shelly://plug.example
    collector: hall-1
    busy_watts: 45
    model: /srv/voron.model
  - name: Welding cell
    devices:
      - rtde://ur5e.example
    pause: true
    run_minutes: 30
sinks:
  - id: phone
    url: ntfy://ntfy.example/workshop
blind_after: 45s
heartbeat: https://watchdog.example/ping
keep_days: 365
keep_gigabytes: 2.5
roles:
  - hub
  - worker
collector: hall-2
nats:
  url: tls://nats.example
  nkey: /srv/core.nk
  credentials: /srv/core.creds
  ca: /srv/ca.pem
  certificate: /srv/client.crt
  key: /srv/client.key
  replicas: 5
  buffer_gigabytes: 8
