package bus

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// FormatAccounts returns the part of nats-server's configuration that admits a fleet. It takes public keys:
// that of the hub and the workers, and each collector's by its name.
//
// Each collector has an account of its own, into which only its own subjects are imported.
// Permissions within one account would not do, as they leave a client free to have JetStream send a
// reply to any subject.
func FormatAccounts(core string, collectors map[string]string) string {
	var exports, imports, accounts strings.Builder
	for _, name := range slices.Sorted(maps.Keys(collectors)) {
		account, commands, jobs := "tellwatt_collector_"+name, commandPrefix+name+".*", jobsBucketPrefix+name
		allowedSubjects := []string{samplesPrefix + name + ".*", healthPrefix + name, ordersPrefix + name, objectPrefix(jobs) + ">"}
		var collectorImports strings.Builder
		for _, subject := range allowedSubjects {
			fmt.Fprintf(&exports, "      {service: %q, accounts: [%q]}\n", subject, account)
			fmt.Fprintf(&collectorImports, "      {service: {account: tellwatt, subject: %q}}\n", subject)
		}
		fmt.Fprintf(&imports, "      {service: {account: %q, subject: %q}}\n", account, commands)
		// NATS answers for the JetStream API itself unless all of it is imported, so permissions narrow it.
		for _, call := range []string{"INFO", "MSG.GET", "PURGE"} {
			allowedSubjects = append(allowedSubjects, "$JS.API.STREAM."+call+"."+objectStream(jobs))
		}
		allowedSubjects = append(allowedSubjects, "$JS.API.STREAM.INFO."+objectStream(trustedBucket), "$JS.API.STREAM.MSG.GET."+objectStream(trustedBucket))
		fmt.Fprintf(&accounts, collectorTemplate, account, collectors[name], strings.Join(allowedSubjects, "\"\n          \""), commands, &collectorImports)
	}
	return fmt.Sprintf(accountsTemplate, maxPayload, core, &exports, &imports, &accounts)
}

const accountsTemplate = `# Written by "tellwatt fleet keys", which overwrites it. It holds no secret.
max_payload: %d
# Without this, NATS acknowledges a write up to two minutes before it is on disk. The capitals keep
# this block from replacing the server's own "jetstream" block.
JetStream: {sync_interval: always}
accounts: {
  tellwatt: {
    jetstream: enabled
    users: [{nkey: %q}]
    exports: [
      {service: "$JS.API.>"}
%s    ]
    imports: [
%s    ]
  }
%s}
`

const collectorTemplate = `  %q: {
    users: [{
      nkey: %q
      permissions: {
        allow_responses: {max: 1, expires: "10m"}
        publish: [
          "%s"
        ]
      }
    }]
    exports: [{service: %q, accounts: [tellwatt], response_threshold: "10m"}]
    imports: [
      {service: {account: tellwatt, subject: "$JS.API.>"}}
%s    ]
  }
`
