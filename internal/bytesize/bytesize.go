// Package bytesize reads and prints amounts of bytes.
package bytesize

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var amount = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?)b?|b)$`)

// Parse reads a positive size such as 4000MB (powers of 1000), 700MiB (powers of 1024) or 512B.
// The unit is required: whoever types 200 does not mean bytes.
func Parse(s string) (int64, error) {
	if m := amount.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s))); m != nil {
		n, _ := strconv.ParseFloat(m[1], 64)
		base := 1000.0
		if m[3] != "" {
			base = 1024
		}
		if m[2] != "" {
			n *= math.Pow(base, float64(strings.Index("kmgt", m[2])+1))
		}
		if n >= 1 && n < 1<<62 {
			return int64(math.Round(n)), nil
		}
	}
	return 0, fmt.Errorf("%q is not a size: write it with a unit, like 4000MB or 700MiB", s)
}

// Format prints n in powers of 1000, such as "460.2 MB".
func Format(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	value, unit := float64(n)/1000, 0
	for ; value >= 999.95 && unit < 3; unit++ {
		value /= 1000
	}
	return fmt.Sprintf("%.1f %cB", value, "kMGT"[unit])
}
