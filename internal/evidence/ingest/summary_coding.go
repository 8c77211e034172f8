package ingest

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"slices"
	"sync"

	"github.com/replforensics/replforensics/index"
)

// Setting gob up for a Summary costs more than reading a small file, so encoders
// and decoders are reused. A stored summary is the length of a preamble, the
// preamble, which is an empty Summary with its types, and the value.

type summaryEncoder struct {
	*gob.Encoder
	out      bytes.Buffer
	preamble int // bytes of out that every summary starts with
}

type summaryDecoder struct {
	*gob.Decoder
	in       bytes.Reader
	preamble []byte // that it has read; processes number their types differently
}

var summaryEncoders, summaryDecoders sync.Pool

func putSummary(w *index.Writer, source index.SourceID, summary *Summary) error {
	e, _ := summaryEncoders.Get().(*summaryEncoder)
	if e == nil {
		e = &summaryEncoder{}
		e.Encoder = gob.NewEncoder(&e.out)
		if err := e.Encode(&Summary{}); err != nil {
			return err
		}
		e.preamble = e.out.Len()
	}
	e.out.Truncate(e.preamble)
	if err := e.Encode(withoutRepeats(*summary)); err != nil {
		return err
	}
	defer summaryEncoders.Put(e)
	return w.PutDerived(source, summaryPart, append(binary.AppendUvarint(nil, uint64(e.preamble)), e.out.Bytes()...))
}

func withoutRepeats(summary Summary) *Summary {
	streams := summary.Streams
	summary.Streams = slices.Clone(streams)
	for i := 1; i < len(streams); i++ {
		if len(streams[i].Identities) > 0 && slices.Equal(streams[i].Identities, streams[i-1].Identities) {
			bare := *streams[i]
			bare.Identities, summary.Streams[i], summary.Repeats = nil, &bare, append(summary.Repeats, i)
		}
	}
	return &summary
}

// SummaryOf loads the summary of a source.
func SummaryOf(x *index.Index, source index.SourceID) (*Summary, error) {
	encoded, err := x.Derived(source, summaryPart, nil)
	if err != nil {
		return nil, err
	}
	length, used := binary.Uvarint(encoded)
	if used <= 0 || length > uint64(len(encoded)-used) {
		return nil, errors.New("its summary is cut short")
	}
	preamble, value := encoded[used:][:length], encoded[used:][length:]
	d, _ := summaryDecoders.Get().(*summaryDecoder)
	if d == nil || !bytes.Equal(d.preamble, preamble) {
		d = &summaryDecoder{preamble: preamble}
		d.in.Reset(preamble)
		d.Decoder = gob.NewDecoder(&d.in)
		if err := d.Decode(&Summary{}); err != nil {
			return nil, err
		}
	}
	summary := &Summary{}
	d.in.Reset(value)
	if err := d.Decode(summary); err != nil {
		return nil, err
	}
	summaryDecoders.Put(d)
	for _, i := range summary.Repeats {
		summary.Streams[i].Identities = slices.Clip(summary.Streams[i-1].Identities)
	}
	summary.Repeats = nil
	return summary, nil
}
