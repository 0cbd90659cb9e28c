package bytesize

import "testing"

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"512": 0, "512B": 512, "1B": 1, "4000MB": 4_000_000_000, "700MiB": 700 << 20, "1.5 gib": 3 << 29, " 2k ": 2000, "1Ti": 1 << 40, "4.1GB": 4_100_000_000,
		"": 0, "0": 0, "0.1": 0, "-1MB": 0, "MB": 0, "1,5GB": 0, "1e3": 0, "5iB": 0, "1PB": 0, "99999999TB": 0,
	} {
		if got, err := Parse(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestFormat(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0 B", 999: "999 B", 1000: "1.0 kB", 999_949: "999.9 kB", 999_999: "1.0 MB", 460_200_000: "460.2 MB", 5e15: "5000.0 TB",
	} {
		if got := Format(n); got != want {
			t.Errorf("Format(%d) = %q, want %q", n, got, want)
		}
	}
}
