package runtime

import "testing"

func TestFitMemory(t *testing.T) {
	for _, mib := range []struct{ wanted, container, state, heap int64 }{
		{256, 1 << 40, 256, 396},
		{256, 456, 256, 396},
		{256, 300, 100, 240},
		{256, 128, 16, 68},
		{8, 64, 8, 32},
	} {
		if state, heap := fitMemory(mib.wanted<<20, mib.container<<20); state != mib.state<<20 || heap != mib.heap<<20 {
			t.Errorf("%+v: got %d MiB of state in a heap of %d", mib, state>>20, heap>>20)
		}
	}
}

func TestTheHeapLimitFollowsWhatIsLive(t *testing.T) {
	for _, mib := range []struct{ live, want int64 }{{0, 100}, {56, 100}, {100, 166}, {400, 200}} {
		if got := heapLimit(mib.live<<20, 100<<20, 200<<20); got != mib.want<<20 {
			t.Errorf("%+v: got %d MiB", mib, got>>20)
		}
	}
}
