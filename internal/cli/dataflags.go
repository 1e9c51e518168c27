package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/internal/server/config"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
)

// dataFlags locates the server's data in the same way for every command.
type dataFlags struct{ configPath, directory string }

func (f *dataFlags) addConfigFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVarP(&f.configPath, "config", "c", "", "the server's YAML `FILE` (default: $TELLWATT_CONFIG)")
}

func (f *dataFlags) add(cmd *cobra.Command) {
	f.addConfigFlag(cmd)
	cmd.Flags().StringVar(&f.directory, "data", "", "the server's data directory, `DIR` (default: data in the YAML file, $TELLWATT_DATA or ~/.tellwatt)")
}

func (f *dataFlags) loadConfig() (loaded config.Config, err error) {
	loaded = config.Default()
	if path := cmp.Or(f.configPath, os.Getenv("TELLWATT_CONFIG")); path != "" {
		loaded, err = config.Load(path)
	}
	loaded.Data = cmp.Or(f.directory, loaded.Data)
	return loaded, err
}

func (f *dataFlags) findDirectory() (datadir.Directory, error) {
	loaded, err := f.loadConfig()
	return datadir.Directory(loaded.Data), err
}
