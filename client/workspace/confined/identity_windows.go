package confined

import (
	"fmt"
	"os"

	"golang.org/x/sys/windows"
)

func describe(f *os.File) (info windows.ByHandleFileInformation, err error) {
	err = windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info)
	return info, err
}

// identify needs no time of birth, as NTFS counts the uses of a record in its index.
func identify(dir *os.File) (string, error) {
	info, err := describe(dir)
	return fmt.Sprintf("file %08x%08x on %08x", info.FileIndexHigh, info.FileIndexLow, info.VolumeSerialNumber), err
}

// hasOtherNames reports whether f is hard-linked.
func hasOtherNames(f *os.File) (bool, error) {
	info, err := describe(f)
	return info.NumberOfLinks > 1, err
}
