package runs

import (
	"regexp"
	"sync"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/store"
	"github.com/tellwatt/tellwatt/recording"
)

// A name becomes a heading in the run's CSV file, where a spreadsheet must find no formula.
var channelName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _./%°()\[\]-]*$`) })

// validateChannels refuses the names with which a run's recording could not be read back.
func (s *Service) validateChannels(header domain.RunHeader) error {
	if len(header.Layout.Channels) == 0 {
		return nil
	}
	for _, name := range header.Layout.Channels {
		if len(name) > domain.MaxNameBytes || !channelName().MatchString(name) {
			return domain.Invalid("the channel %.40q needs a name of up to %d letters, digits, spaces and _ . / %% ° ( ) [ ] -, with a letter or digit first", name, domain.MaxNameBytes)
		}
	}
	draft, err := s.Directory.WriteDraft(recording.Header{Kind: header.Kind, Layout: header.Layout}, func(yield func(*recording.Sample, error) bool) {
		yield(&recording.Sample{Time: 1, Source: recording.Arm, Values: make([]float64, header.Layout.Width())}, nil)
	})
	if err != nil {
		return err
	}
	defer draft.Remove() //nolint:errcheck // The next start clears the scratch directory.
	if source, err := openRecording(draft, store.Run{Header: header}); err != nil || source.Layout.Width() != header.Layout.Width() {
		return domain.Invalid("a channel cannot be named like another column of the recording, such as time, state, j1, x or another channel")
	}
	return nil
}
