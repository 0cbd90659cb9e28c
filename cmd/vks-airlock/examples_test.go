package main

import (
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/vks-airlock/vks-airlock/catalog"
)

// commandLinesIn returns the arguments of each use of the program in a shell text.
func commandLinesIn(text string) [][]string {
	var lines [][]string
	use := regexp.MustCompile(`(?m)(?:^\s*(?:- |\$ )?|\| |<\(|=\S+ )vks-airlock ([^|)#<>\n]*)`)
	for _, match := range use.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		var words []string
		for _, word := range regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`).FindAllString(match[1], -1) {
			words = append(words, strings.Trim(word, `'"`))
		}
		lines = append(lines, words)
	}
	return lines
}

// parseOnly checks a command line without running it.
func parseOnly(t *testing.T, words []string) {
	t.Helper()
	cmd, rest, err := (&app{}).rootCommand().Find(words)
	if err == nil {
		err = cmd.ParseFlags(rest)
	}
	if err == nil {
		err = cmd.ValidateArgs(cmd.Flags().Args())
	}
	if err != nil || cmd.HasSubCommands() {
		t.Errorf("vks-airlock %s is not a valid command line: %v", strings.Join(words, " "), err)
	}
}

func TestEveryExampleIsAValidCommandLine(t *testing.T) {
	for _, cmd := range everyCommand() {
		lines := commandLinesIn(cmd.Example)
		if len(lines) == 0 {
			t.Errorf("%s: no command in %q", cmd.CommandPath(), cmd.Example)
		}
		for _, words := range lines {
			parseOnly(t, words)
		}
	}
}

func TestTheCommandsThatTheCatalogGivesAreValid(t *testing.T) {
	known, err := catalog.Load()
	if err != nil {
		t.Fatal(err)
	}
	var text string
	for _, check := range known.Checks() {
		text += check.Command + "\n"
	}
	for _, words := range commandLinesIn(text) {
		parseOnly(t, words)
	}
}

func TestTheDocumentedJob(t *testing.T) {
	manifest := regexp.MustCompile("apiVersion: batch/v1[^`]*").FindString(fileText(t, "../../docs/pipelines.md"))
	var job batchv1.Job
	if err := yaml.UnmarshalStrict([]byte(manifest), &job); err != nil || len(job.Spec.Template.Spec.Containers) != 1 {
		t.Fatalf("%v in:\n%s", err, manifest)
	}
	parseOnly(t, job.Spec.Template.Spec.Containers[0].Args)
}
