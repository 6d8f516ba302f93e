package serve_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"checkrein.dev/checkrein/api/v1alpha1"
	"checkrein.dev/checkrein/test/apiserver"
)

const policiesPerFamily = 5

// BenchmarkInstallation measures a replica's memory, and the time from sending an edit to the first verdict that
// follows it. Run it with -benchtime=100x.
func BenchmarkInstallation(b *testing.B) {
	for _, families := range []int{1, 1000} {
		b.Run(fmt.Sprint(families, "-families"), func(b *testing.B) {
			api := apiserver.Start(b)
			install(b, api, families)
			s, token := serve(b, api, "measured"), api.Token(b, "team", "agent", "checkrein")
			apiserver.Eventually(b, "every status is written", func() bool {
				time.Sleep(time.Second)
				var policies v1alpha1.GuardPolicyList
				must(b, api.Client.List(b.Context(), &policies))
				return !slices.ContainsFunc(policies.Items, func(p v1alpha1.GuardPolicy) bool { return p.Status.Loaded != "1 of 1" })
			})

			var edits, switches []time.Duration
			until := func(text string, change func() error) time.Duration {
				began := time.Now()
				for must(b, change()); !strings.Contains(s.pay(b, token), text); {
					time.Sleep(time.Millisecond)
				}
				return time.Since(began)
			}
			for b.Loop() {
				mark := fmt.Sprint("edit-", len(edits), ".")
				patch := fmt.Appendf(nil, `{"spec": {"rego": "package p\ndeny contains \"%s\" if true"}}`, mark)
				edited := &v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: "policy-0-0"}}
				edits = append(edits, until(mark, func() error {
					return api.Client.Patch(b.Context(), edited, client.RawPatch(types.MergePatchType, patch))
				}))

				killSwitch := &v1alpha1.KillSwitch{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("drill-", len(edits))}}
				switches = append(switches, until(killSwitch.Name, func() error { return api.Client.Create(b.Context(), killSwitch) }))
				until(mark, func() error { return api.Client.Delete(b.Context(), killSwitch) })
			}
			for name, times := range map[string][]time.Duration{"edit": edits, "switch": switches} {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-p50-ms")
				b.ReportMetric(times[len(times)*99/100].Seconds()*1000, name+"-p99-ms")
			}
			s.reportMemory(b)
		})
	}
}

// reportMemory gives the resident memory in two parts: the replica's own, and the pages of the program's file, which
// the kernel can drop.
func (s *server) reportMemory(b *testing.B) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	must(b, err)
	for _, match := range regexp.MustCompile(`(RssAnon|RssFile):\s+(\d+) kB`).FindAllStringSubmatch(string(status), -1) {
		kibibytes, err := strconv.ParseFloat(match[2], 64)
		must(b, err)
		b.ReportMetric(kibibytes*1024/1e6, match[1]+"-MB")
	}
}

// install creates families, of which the first has the tool pay.
func install(b *testing.B, api *apiserver.Server, families int) {
	group, ctx := errgroup.WithContext(b.Context())
	group.SetLimit(8)
	create := func(object client.Object) { group.Go(func() error { return api.Client.Create(ctx, object) }) }
	for i := range families {
		family := &v1alpha1.ToolFamily{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("family-", i)}}
		family.Spec.Tools = []v1alpha1.Tool{{Name: v1alpha1.ToolPattern("pay" + strings.TrimPrefix(strconv.Itoa(i), "0"))}}
		family.Spec.Rollout.Mode = v1alpha1.ModeEnforce
		for j := range policiesPerFamily {
			name := fmt.Sprintf("policy-%d-%d", i, j)
			family.Spec.Policies = append(family.Spec.Policies, v1alpha1.ObjectName(name))
			create(&v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: name}, Spec: v1alpha1.GuardPolicySpec{
				Requires: []v1alpha1.Requirement{{Path: "args.amount", Type: "number", Optional: true}},
				Rego: fmt.Sprintf(`package p
confirm contains "large" if input.args.amount > %d
review contains "very large" if input.args.amount > %d
deny contains "not for tests" if startswith(input.caller.namespace, "test-%d")`, 100+i, 1000+i, j),
			}})
		}
		create(family)
	}
	must(b, group.Wait())
}
