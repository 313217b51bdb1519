package otelexporter

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/timefmt-go"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"onceward"
)

const (
	// S3 takes no longer key, and a file that cannot be published would stop all others.
	longestKey = 1024
	// A key's bytes for the signal, the sink's own names, and the words that a time may grow by.
	keyReserve = 200
	// A value that is cut ends in ~ and so many digits of its hash.
	hashDigits = 32
)

// partitioner names the directory of a resource's data.
type partitioner struct {
	timeFormat string
	zone       *time.Location
	attributes []string
	// The bytes that each key=value may have.
	longestName int
}

func newPartitioner(config *Config) (*partitioner, error) {
	zone, err := time.LoadLocation(config.PartitionTimezone)
	if err != nil {
		return nil, fmt.Errorf("partition_timezone: %w; give a name such as UTC or Europe/Berlin", err)
	}
	p := &partitioner{
		timeFormat: strings.Trim(config.PartitionFormat, "/"),
		zone:       zone,
		attributes: config.GroupBy.ResourceAttributes,
	}

	sample := p.directoryOfTime(time.Now())
	if strings.Contains(sample, "%") {
		return nil, fmt.Errorf("partition_format gives %q; use fields such as %%Y, %%m, %%d, %%H and %%M", sample)
	}
	if err := onceward.CheckPartition(sample); err != nil {
		return nil, fmt.Errorf("partition_format: %w", err)
	}

	room := longestKey - keyReserve - len(config.Name) - len(sample)
	if config.isOnS3() {
		room -= len(config.url())
	}
	if room < 0 {
		return nil, errors.New("the names of files would be too long; shorten the path or partition_format")
	}
	p.longestName = room/max(len(p.attributes), 1) - len("/")
	return p, p.checkAttributes()
}

func (p *partitioner) checkAttributes() error {
	for index, key := range p.attributes {
		if key == "" || slices.Index(p.attributes, key) != index {
			return fmt.Errorf("group_by::resource_attributes has %q, which is empty or repeated; remove it", key)
		}
		shortest, err := onceward.PartitionName(key, strings.Repeat("0", 1+hashDigits))
		if err != nil {
			return fmt.Errorf("group_by::resource_attributes: %w", err)
		}
		if len(shortest) > p.longestName {
			return errors.New("the names of files would be too long; give fewer group_by::resource_attributes")
		}
	}
	return nil
}

func (p *partitioner) directoryOfTime(at time.Time) string {
	return timefmt.Format(at.In(p.zone), p.timeFormat)
}

// directoryOf gives the directory below that of a time.
func (p *partitioner) directoryOf(resource pcommon.Resource, below string) (string, error) {
	var parts []string
	if below != "" {
		parts = append(parts, below)
	}
	for _, key := range p.attributes {
		text := ""
		if value, has := resource.Attributes().Get(key); has {
			text = value.AsString()
		}
		name, err := p.nameOf(key, text)
		if err != nil {
			return "", err
		}
		parts = append(parts, name)
	}
	return strings.Join(parts, "/"), nil
}

func (p *partitioner) nameOf(key, value string) (string, error) {
	name, err := onceward.PartitionName(key, value)
	if err != nil || len(name) <= p.longestName {
		return name, err
	}

	hash := sha256.Sum256([]byte(value))
	start := value[:min(len(value), p.longestName)]
	for err == nil && len(name) > p.longestName {
		start = strings.ToValidUTF8(start[:len(start)/2], "")
		name, err = onceward.PartitionName(key, fmt.Sprintf("%s~%x", start, hash[:hashDigits/2]))
	}
	return name, err
}
