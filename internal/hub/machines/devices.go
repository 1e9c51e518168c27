package machines

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/tellwatt/tellwatt/device"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// bareAddress matches a host as it is typed or copied from a browser. Its group is the host and port.
var bareAddress = regexp.MustCompile(`^(?:https?://)?((?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d+)?)[/#]*$`)

// openDevice validates the URL of a device that a server can read.
func openDevice(rawURL string) (*device.Device, error) {
	if len(rawURL) > domain.MaxTextBytes {
		return nil, fmt.Errorf("the URL has %d bytes, expected up to %d", len(rawURL), domain.MaxTextBytes)
	}
	if strings.Contains(rawURL, "***") {
		return nil, errors.New("to change this URL, give its secret again in place of ***")
	}
	if match := bareAddress.FindStringSubmatch(rawURL); match != nil {
		return nil, fmt.Errorf("%.80q does not name the type of device; write shelly://%[2]s or tasmota://%[2]s for a plug, "+
			"moonraker://%[2]s for Klipper, or rtde://%[2]s for a UR robot", rawURL, match[1])
	}
	opened, err := device.Open(rawURL)
	if err != nil {
		return nil, err
	}
	if opened.Scheme().Finite {
		return nil, errors.New("a server reads no standard input; leave the devices out, and push the samples")
	}
	address, err := url.Parse(rawURL)
	if err != nil {
		return nil, errors.New("the URL is malformed") // The error of Parse quotes secrets.
	}
	return opened, domain.ValidatePort(address)
}

// identifyMeter returns a key that is equal for two URLs of the same meter channel, or "" for another device.
func identifyMeter(rawURL string) string {
	address, err := url.Parse(rawURL)
	if opened, openErr := device.Open(rawURL); err != nil || openErr != nil || opened.Source() != recording.Meter {
		return ""
	}
	options := address.Query()
	for key := range options {
		if key == "every" || key == "timeout" || options.Get(key) == "0" {
			options.Del(key)
		}
	}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), ":80") + strings.TrimSuffix(address.Path, "/") + "?" + options.Encode()
}

// MeterOwners maps each meter to the machine that uses it. One reading cannot verify two printers.
type MeterOwners map[string]store.MachineSpec

// Claim adds a machine's meter, or returns an error if another machine has it.
func (m MeterOwners) Claim(spec store.MachineSpec) error {
	for i, rawURL := range spec.Devices {
		meter := identifyMeter(rawURL)
		if meter == "" {
			continue
		}
		// Collectors may be on separate networks that use the same addresses.
		key := spec.Collector + " " + meter
		if owner, ok := m[key]; ok && owner.ID != spec.ID {
			err := domain.Conflict("%s is already the meter of %q; each printer needs its own", device.Redact(rawURL), owner.Name)
			return &domain.FieldError{Key: "devices", Index: i, Err: err}
		}
		m[key] = spec
	}
	return nil
}

// validateMeter returns an error if another machine uses the meter of spec.
func (s *Service) validateMeter(spec store.MachineSpec) error {
	owners := MeterOwners{}
	for _, row := range s.Rows() {
		if row.ID != spec.ID {
			_ = owners.Claim(row.MachineSpec) // A conflict between two other machines is not this one's error.
		}
	}
	return owners.Claim(spec)
}
