package bus

import (
	"fmt"
	"strings"
	"time"
)

// Everything that a collector sends or receives has its name in the subject, so that FormatAccounts can
// confine it.
const (
	samplesPrefix    = "tellwatt.samples."  // COLLECTOR.MACHINE
	healthPrefix     = "tellwatt.health."   // COLLECTOR
	ordersPrefix     = "tellwatt.orders."   // COLLECTOR
	commandPrefix    = "tellwatt.command."  // COLLECTOR.VERB
	findingsPrefix   = "tellwatt.findings." // MACHINE
	statusSubject    = "tellwatt.live"
	storedRunSubject = "tellwatt.stored-run"

	samplesStream  = "tellwatt_samples"
	findingsStream = "tellwatt_findings"

	watchesBucket     = "tellwatt_watches"     // MACHINE
	workersBucket     = "tellwatt_workers"     // WORKER
	checkpointsBucket = "tellwatt_checkpoints" // MACHINE
	modelsBucket      = "tellwatt_models"
	trustedBucket     = "tellwatt_trusted"
	jobsBucketPrefix  = "tellwatt_jobs_" // COLLECTOR
)

// Two collector names have a fixed meaning.
const (
	// LocalCollector is the collector of a single box.
	LocalCollector = "local"
	// PushCollector is the hub, for machines whose samples come through the API.
	PushCollector = "push"
)

// Buckets and object stores are streams underneath, with names that NATS documents.
func bucketStream(bucket string) string { return "KV_" + bucket }
func keyPrefix(bucket string) string    { return "$KV." + bucket + "." }
func objectPrefix(bucket string) string { return "$O." + bucket + "." }
func objectStream(bucket string) string { return "OBJ_" + bucket }

// LeaseTTL is how long a worker keeps its machines without renewing its membership.
const LeaseTTL = 4 * time.Second

// consistsOf reports whether text has only these characters, and a length within bounds.
func consistsOf(text, characters string, minLength, maxLength int) bool {
	return len(text) >= minLength && len(text) <= maxLength && strings.Trim(text, characters) == ""
}

// ValidateName returns an error unless name is valid for a machine, collector or run. A valid
// name is safe in a subject, a path and a URL.
func ValidateName(name string) error {
	if !consistsOf(name, "abcdefghijklmnopqrstuvwxyz0123456789-_", 1, 63) || name[0] == '-' || name[0] == '_' {
		return fmt.Errorf("%.80q is not a usable name: use up to 63 lower-case letters, digits, - and _", name)
	}
	return nil
}
