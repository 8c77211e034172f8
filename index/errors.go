package index

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

// The failures that call for different remedies.
var (
	ErrBusy       = errors.New("another command is using it")
	ErrNewer      = errors.New("it was written by a newer replforensics; upgrade to open it")
	ErrUnwritable = errors.New("it cannot be written")
	ErrDamaged    = errors.New("unreadable data")
)

// classified tells the system's refusal from damage. It goes by the text,
// since Badger does not wrap its causes.
func classified(err error) error {
	if err == nil || errors.Is(err, errNoKey) {
		return err
	}
	text, _, _ := strings.Cut(err.Error(), "\n")
	for _, refusal := range []syscall.Errno{syscall.EACCES, syscall.EROFS, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.ENOMEM, syscall.EMFILE, syscall.ENODEV} {
		if strings.Contains(err.Error(), refusal.Error()) {
			if refusal == syscall.ENODEV {
				return fmt.Errorf("%w: its file system cannot map files into memory (%w)", ErrUnwritable, refusal)
			}
			return fmt.Errorf("%w: %w", ErrUnwritable, refusal)
		}
	}
	return fmt.Errorf("%w: %s", ErrDamaged, text)
}
