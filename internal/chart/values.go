package chart

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/vks-airlock/vks-airlock/internal/problem"
	"github.com/vks-airlock/vks-airlock/internal/userfile"
	"github.com/vks-airlock/vks-airlock/internal/yamlfile"
)

const (
	// ownPrefix starts the path of an image that lies beside its chart.
	ownPrefix = "containers/"
	// maxUnpacked is Helm's own limit.
	maxUnpacked = 100 << 20
	maxDepth    = 8
)

// Image is an image that a chart's values name.
type Image struct {
	// Key is its place in the values, such as webhook.image.
	Key string
	// Name is as the values have it, with its tag and digest.
	Name string
	// IsOwn is set for the vendor's form: a path beneath the chart's Home, with a tag or a digest.
	IsOwn bool
}

// values is a values.yaml as Helm decodes it.
type values = map[string]any

// Images reads a packed chart, and returns the images in its values and in those of its subcharts, in a fixed order.
func Images(packed io.Reader) ([]Image, error) {
	room := int64(maxUnpacked)
	all, err := readValues(packed, &room, 0)
	if room <= 0 {
		return nil, problem.Input("unpacked, it is larger than the limit of %d MiB", maxUnpacked>>20)
	}
	if err != nil {
		return nil, err
	}
	return imagesIn("", all), nil
}

type limited struct {
	io.Reader
	room *int64
}

func (l limited) Read(p []byte) (int, error) {
	if *l.room <= 0 {
		return 0, io.ErrUnexpectedEOF
	}
	n, err := l.Reader.Read(p)
	*l.room -= int64(n)
	return n, err
}

// readValues returns the chart's values laid over those of its subcharts, which may be packed again.
func readValues(packed io.Reader, room *int64, depth int) (values, error) {
	if depth > maxDepth {
		return nil, problem.Input("its subcharts are nested deeper than the limit of %d levels", maxDepth)
	}
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	type layer struct {
		under  []string
		values values
	}
	var layers []layer
	for files := tar.NewReader(limited{unpacked, room}); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		// NAME/charts/SUB/values.yaml holds the values under SUB.
		var l layer
		top, rest, _ := strings.Cut(path.Clean(header.Name), "/")
		l.under = []string{top}
		parts := strings.Split(rest, "/")
		for ; len(parts) > 2 && parts[0] == "charts"; parts = parts[2:] {
			l.under = append(l.under, parts[1])
		}
		switch {
		case slices.Equal(parts, []string{"values.yaml"}):
			l.values, err = parseValues(header.Name, files)
		case len(parts) == 2 && parts[0] == "charts" && path.Ext(parts[1]) == ".tgz":
			l.values, err = readValues(files, room, depth+1)
			l.under = append(l.under, "")
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		layers = append(layers, l)
	}
	slices.SortStableFunc(layers, func(a, b layer) int { return len(b.under) - len(a.under) })
	all := values{}
	for _, l := range layers {
		// A packed subchart's values come under its own name already, and the outermost chart's come under none.
		for i, key := range slices.Backward(l.under) {
			if key != "" && (i > 0 || depth > 0) {
				l.values = values{key: l.values}
			}
		}
		overlay(all, l.values)
	}
	return all, nil
}

func parseValues(name string, r io.Reader) (v values, err error) {
	text, err := userfile.ReadFrom(name, r, userfile.TextLimit)
	if err == nil {
		err = yamlfile.CheckEntries(name, text)
	}
	if err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(text, &v); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return v, nil
}

func overlay(below, above values) {
	for key, value := range above {
		inner, isMapping := value.(values)
		if known, ok := below[key].(values); ok && isMapping {
			overlay(known, inner)
		} else {
			below[key] = value
		}
	}
}

func imagesIn(key string, value any) (found []Image) {
	isImageKey := strings.Contains(strings.ToLower(key[strings.LastIndex(key, ".")+1:]), "image")
	switch value := value.(type) {
	case string:
		isNamedImage := strings.HasSuffix(strings.ToLower(strings.TrimSuffix(strings.TrimRight(key, "[0123456789]"), "s")), "image")
		isPinned := strings.Contains(value, "@sha256:") || strings.Contains(strings.ToLower(key), "image") && strings.Contains(path.Base(value), ":")
		if isNamedImage && value != "" || isPinned && strings.Contains(value, "/") && !strings.Contains(value, "://") && !strings.ContainsAny(value, " \n") {
			return []Image{named(key, value)}
		}
	case []any:
		for i, item := range value {
			found = append(found, imagesIn(fmt.Sprintf("%s[%d]", key, i), item)...)
		}
	case values:
		_, hasTag := value["tag"]
		repository := text(value["repository"])
		if repository == "" && hasTag {
			repository = text(value["image"])
		}
		if repository == "" && isImageKey && hasTag {
			repository = text(value["name"])
		}
		isImage := repository != "" && !strings.Contains(repository, "://") && (isImageKey || hasTag || strings.HasPrefix(repository, ownPrefix))
		if isImage {
			found = append(found, named(key, assemble(text(value["registry"]), repository, text(value["tag"]), text(value["digest"]))))
		}
		for _, inner := range slices.Sorted(maps.Keys(value)) {
			if !isImage || text(value[inner]) != repository {
				found = append(found, imagesIn(strings.TrimPrefix(key+"."+inner, "."), value[inner])...)
			}
		}
	}
	return found
}

// text prints a single value as a template would.
func text(value any) string {
	switch value.(type) {
	case string, float64:
		return fmt.Sprint(value)
	}
	return ""
}

func assemble(host, name, tag, digest string) string {
	if host != "" {
		name = host + "/" + name
	}
	if tag != "" && !strings.HasPrefix(tag, "@") {
		name += ":"
	}
	if name += tag; digest != "" && !strings.Contains(name, "@") {
		name += "@" + digest
	}
	return name
}

func named(key, name string) Image {
	return Image{Key: key, Name: name, IsOwn: strings.HasPrefix(name, ownPrefix) && strings.ContainsAny(name, ":@")}
}
