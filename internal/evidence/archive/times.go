package archive

import (
	"archive/zip"
	"time"
)

// A Stamp is when a file was last written, as its folder or archive says. It is zero for a pipe.
type Stamp struct {
	// Latest allows for what the format rounds away.
	Latest time.Time
	// Zoneless is set if Latest is what the writer's clock showed, taken for UTC.
	Zoneless bool
}

func stampOf(modified time.Time) Stamp {
	const kernelTick = 10 * time.Millisecond
	if modified.Nanosecond() == 0 {
		return Stamp{Latest: modified.Add(time.Second)}
	}
	return Stamp{Latest: modified.Add(kernelTick)}
}

func zipStamp(f *zip.File) Stamp {
	// Package zip gives UTC itself only to an MS-DOS time, which counts in steps of two seconds.
	if f.Modified.Location() == time.UTC {
		return Stamp{Latest: f.Modified.Add(2 * time.Second), Zoneless: true}
	}
	return stampOf(f.Modified)
}
