package memory

import (
	"errors"
	"testing"

	"aimpipe/internal/fault"
)

func TestSmallWorkGoesOnBesideLargeWork(t *testing.T) {
	var large, small Account
	defer large.ReleaseAll()
	defer small.ReleaseAll()
	var err error
	for err == nil {
		err = large.Reserve(4096)
	}
	if !errors.Is(err, ErrFull) || !fault.Is(err, fault.CodeLimit) || large.Held() > Room() {
		t.Fatalf("%v, with %d of %d bytes held", err, large.Held(), Room())
	}
	if err := small.Reserve(smallAccount); err != nil {
		t.Error(err)
	}
	large.ReleaseAll()
	small.Release(smallAccount)
	if Used() != 0 {
		t.Errorf("%d bytes are still counted", Used())
	}
}

func TestCachedValuesGiveWayToWork(t *testing.T) {
	var cache Cache[int]
	var work Account
	defer work.ReleaseAll()
	has := func(key string) bool {
		_, ok := cache.Get(key)
		return ok
	}
	size := CacheSize()/2 - EntryCost
	for _, key := range []string{"a", "b", "c"} {
		cache.Put(key, 1, size)
	}
	if has("a") || !has("b") || !has("c") {
		t.Fatal("the oldest value alone must make room for the third")
	}
	if work.Reserve(2*Room()) == nil || !has("b") {
		t.Fatal("work that can never fit must be refused, and cost no value")
	}
	if err := work.Reserve(Room() - Room()/8); err != nil || has("b") || has("c") {
		t.Fatalf("work that fits without the cache got %v", err)
	}
}
