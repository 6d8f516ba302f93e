package loading

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"checkrein.dev/checkrein/api/v1alpha1"
)

// slowList is a list during which events arrive. A real API server cannot be made to lose that race on cue.
type slowList struct {
	client.Reader
	items     []string
	meanwhile func()
	err       error
}

func (s *slowList) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	for _, item := range s.items {
		list.(*unstructured.UnstructuredList).Items = append(list.(*unstructured.UnstructuredList).Items, *rawSwitch(item))
	}
	s.meanwhile()
	return s.err
}

// rawSwitch reads "a2" as generation 2 of the switch a.
func rawSwitch(code string) *unstructured.Unstructured {
	raw := untyped(v1alpha1.KindKillSwitch)
	raw.SetName(code[:1])
	raw.SetUID(types.UID(code[:1]))
	raw.SetGeneration(int64(code[1] - '0'))
	raw.SetResourceVersion(code[1:])
	return raw
}

// send passes on events such as "a2" and, for a deletion, "-a".
func send(k *KillSwitches, events string) {
	for event := range strings.FieldsSeq(events) {
		if uid, deleted := strings.CutPrefix(event, "-"); deleted {
			k.event(types.UID(uid), nil)
		} else {
			k.event(types.UID(event[:1]), Decode(rawSwitch(event)))
		}
	}
}

func TestListsAndEventsMerge(t *testing.T) {
	for name, c := range map[string]struct{ before, listed, during, after, want string }{
		"an older list keeps a new switch":   {during: "a1", want: "a1"},
		"an older list keeps an edit":        {listed: "a1", during: "a2", want: "a2"},
		"an older list keeps a deletion":     {before: "a1", listed: "a1", during: "-a"},
		"a list finds what the watch missed": {before: "a1", listed: "b1", want: "b1"},
		"a late event undoes no edit":        {listed: "a3", during: "a1", after: "a2", want: "a3"},
		"events count between lists":         {listed: "a1 b1", after: "-a c1", want: "b1 c1"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			k := &KillSwitches{Changed: func() {}, Set: func(switches []*v1alpha1.KillSwitch, _ time.Time) {
				got = nil
				for _, s := range switches {
					got = append(got, fmt.Sprint(s.Name, s.Generation))
				}
			}}
			for _, list := range []*slowList{
				{meanwhile: func() { send(k, c.before) }},
				{items: strings.Fields(c.listed), meanwhile: func() { send(k, c.during) }},
			} {
				k.Reader = list
				if err := k.list(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			send(k, c.after)
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOnlyAListMakesSwitchesFresh(t *testing.T) {
	var fresh []time.Time
	var answered time.Time
	list := &slowList{meanwhile: func() { answered = time.Now() }}
	k := &KillSwitches{Reader: list, MaxStaleness: time.Minute, Changed: func() {}}
	k.Set = func(_ []*v1alpha1.KillSwitch, until time.Time) { fresh = append(fresh, until) }

	send(k, "a1")
	if len(fresh) > 0 {
		t.Fatal("an event alone made the replica ready")
	}
	if err := k.list(t.Context()); err != nil || fresh[0].After(answered.Add(time.Minute)) || fresh[0].Before(answered) {
		t.Fatalf("fresh until %s after an answer at %s: %v", fresh[0], answered, err)
	}
	list.err = errors.New("away")
	if k.list(t.Context()) == nil {
		t.Fatal("the list did not fail")
	}
	send(k, "b1")
	if len(fresh) != 2 || !fresh[1].Equal(fresh[0]) {
		t.Errorf("got %v, want one time twice", fresh)
	}
}
