package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/tellwatt/tellwatt/gcode"
	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/report"
	"github.com/tellwatt/tellwatt/internal/store/datadir"
	"github.com/tellwatt/tellwatt/internal/store/signing"
)

func init() { register(newVerifyCommand) }

type verifyCommand struct {
	data     dataFlags
	key, job string
	json     bool
}

func newVerifyCommand() *cobra.Command {
	var c verifyCommand
	cmd := &cobra.Command{
		Use:   "verify RUN",
		Short: "Check a run's certificate or signed record",
		Long: "Check the signed record of a run: its certificate, its zip file, its directory, or the record alone.\n" +
			"It exits 0 for a genuine record of a clean run, 1 if the record is not genuine or the run was\n" +
			"tampered with, 3 if the run was inconclusive and 2 on an error.",
		Example: "  tellwatt verify --key 3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c --job bracket.gcode run.zip",
		Args:    requireArgs("one run", cobra.ExactArgs(1)),
		RunE:    c.run,
	}
	cmd.Flags().StringVar(&c.key, "key", "", "the server's public `KEY` (default: that of the server in --data)")
	cmd.Flags().StringVar(&c.job, "job", "", "also check that the run's trusted job is this `FILE`")
	cmd.Flags().BoolVar(&c.json, "json", false, "print a genuine record as JSON")
	c.data.add(cmd)
	return cmd
}

func (c *verifyCommand) run(cmd *cobra.Command, args []string) error {
	key, err := c.publicKey()
	if err != nil {
		return err
	}
	record, withFiles, err := key.Check(args[0])
	if err == nil && c.job != "" {
		err = c.checkJob(record)
	}
	if errors.Is(err, signing.ErrAltered) {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s is %s\n", args[0], report.Printable(err.Error()))
		return exitCode(1)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", args[0], err)
	}
	if c.json {
		err = newJSONEncoder(cmd).Encode(record)
	} else {
		_, err = fmt.Fprint(cmd.OutOrStdout(), describeRecord(record, withFiles))
	}
	if err != nil {
		return err
	}
	if len(record.Carried) > 0 {
		return exitCode(1)
	}
	return verdictExits[record.Verdict]
}

// publicKey never takes the key from the record, since anyone can sign a record with their own.
func (c *verifyCommand) publicKey() (signing.PublicKey, error) {
	if c.key != "" {
		return signing.ParsePublicKey(c.key)
	}
	directory, err := c.data.findDirectory()
	if err != nil {
		return nil, err
	}
	key, err := signing.LoadKey(directory.Path(datadir.Key))
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("give the server's public key with --key; its owner finds it in the settings, or at /api/v1/key")
	}
	return key.PublicKey, err
}

func (c *verifyCommand) checkJob(record signing.Record) error {
	job, err := gcode.Open(c.job, gcode.Options{})
	if err == nil && domain.NewJobRef("", job).Hash != record.Job {
		return fmt.Errorf("%w: it is not the record of a print of %s", signing.ErrAltered, c.job)
	}
	return err
}

func describeRecord(record signing.Record, withFiles bool) string {
	text := "The record is genuine. Its recording was not given, so was not checked.\n"
	if withFiles {
		text = "The record and its recording are genuine.\n"
	}
	line := func(label, value string) {
		if value != "" {
			text += fmt.Sprintf("%-8s %s\n", label, report.Printable(value))
		}
	}
	line("Verdict", fmt.Sprintf("%s (%.0f %% checked)", record.Verdict, record.Coverage*100))
	line("Run", record.Run+" on "+record.Machine)
	line("Order", record.Order)
	line("Time", record.Started.Format(time.RFC3339)+" to "+record.Ended.Format(time.RFC3339))
	line("Job", record.JobName)
	line("Job hash", record.Job)
	if late := record.LateJob; late != nil {
		line("Late job", fmt.Sprintf("added %s, after the print began; the verdict was %s before", late.Added.Format(time.RFC3339), late.PreviousVerdict))
	}
	line("Allowed", record.Tolerances.String())
	line("Model", record.Model)
	for _, alert := range append(record.Carried, record.Alerts...) {
		line("Alert", alert.Message)
		if acceptance := record.FindAcceptance(alert.ID); acceptance != nil {
			line("Accepted", "by "+acceptance.By+" at "+acceptance.Time.Format(time.RFC3339))
		}
	}
	for _, notice := range record.Notices {
		line("Notice", notice.Message)
	}
	for _, reason := range record.NotChecked {
		line("Note", reason)
	}
	return text
}
