//go:build resilience

package resilience

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	v1 "github.com/ascendjob/ascendjob-apiserver/apis/mindxdl/v1"
	. "github.com/ascendjob/ascendjob-apiserver/test/fixture"
	"github.com/ascendjob/ascendjob-apiserver/test/harness"
)

func TestLimits(t *testing.T) {
	cluster := harness.Start(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *harness.Namespace)
	}{
		{"a costly template is rejected cheaply on every path", costlyTemplates},
		{"so is any other costly request", costlyRequests},
		{"the largest jobs are affordable", largestJobs},
		{"managedFields do not count", managedFieldsDoNotCount},
		{"a stored job past the limits runs on", storedJobRunsOn},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, cluster.NewNamespace(t)) })
	}
}

// sendWithin fails the test if a request takes the server more CPU time than given, or 100 MiB for each second of it.
func sendWithin(t *testing.T, ns *harness.Namespace, cpuSeconds float64, name string,
	request harness.Request) harness.Answer {
	t.Helper()
	process := fmt.Sprintf("/proc/%d/", ns.ServerPID(t))
	const resetPeakMemory = "5"
	require.NoError(t, os.WriteFile(process+"clear_refs", []byte(resetPeakMemory), 0))
	before := readCost(t, process)
	answer := ns.Send(request)
	after := readCost(t, process)

	used := cost{cpuSeconds: after.cpuSeconds - before.cpuSeconds, peakMiB: after.peakMiB - before.peakMiB}
	t.Logf("%s: %d, %.2f CPU-s, %.0f MiB", name, answer.Code, used.cpuSeconds, used.peakMiB)
	assert.Less(t, used.cpuSeconds, cpuSeconds, name)
	assert.Less(t, used.peakMiB, 100*cpuSeconds, name)
	return answer
}

type cost struct{ cpuSeconds, peakMiB float64 }

func readCost(t *testing.T, process string) cost {
	numberAfter := func(file, pattern string) float64 {
		text, err := os.ReadFile(process + file)
		require.NoError(t, err)
		number, err := strconv.ParseFloat(string(regexp.MustCompile(pattern + `(\d+)`).FindSubmatch(text)[1]), 64)
		require.NoError(t, err)
		return number
	}
	// The user and the system time are the 12th and the 13th field after the binary's name, in hundredths.
	ticks := numberAfter("stat", `\) (?:\S+ ){11}`) + numberAfter("stat", `\) (?:\S+ ){12}`)
	return cost{cpuSeconds: ticks / 100, peakMiB: numberAfter("status", `VmHWM:\s*`) / 1024}
}

func assertRejectedCheaply(t *testing.T, ns *harness.Namespace, name string, request harness.Request) {
	t.Helper()
	answer := sendWithin(t, ns, 1, name, request)
	assert.Equal(t, 4, answer.Code/100, "%s: %.500s", name, answer.Body)
	assert.Less(t, len(answer.Body), 128<<10, name)
}

func idleJob(ns *harness.Namespace) {
	ns.Create(Job(Suspended(true)))
	ns.AwaitState("j", v1.JobSuspended)
}

func withContainer(fields string) string {
	return `{"spec":{"containers":[{"name":"ascend","image":"i",` + fields + `}]}}`
}

func withTemplate(template string) string {
	return `{"spec":{"replicaSpecs":{"Worker":{"template":` + template + `}}}}`
}

func costlyTemplates(t *testing.T, ns *harness.Namespace) {
	idleJob(ns)
	badLabels := `{"metadata":{"labels":{` + Repeat(1900, `"!#":"!"`) + `}},` + withContainer(`"args":[]`)[1:]
	for name, template := range map[string]string{
		"10,000 finalizers":    `{"metadata":{"finalizers":[` + Repeat(10_000, `"!#"`) + `]}}`,
		"a million containers": `{"spec":{"containers":[` + Repeat(1_000_000, `{}`) + `]}}`,
		"a tiny quantity":      withContainer(`"resources":{"limits":{"cpu":"1e-10000000"}}`),
		"a huge quantity":      withContainer(`"resources":{"limits":{"cpu":"1e10000000"}}`),
		"a long quantity":      withContainer(`"resources":{"limits":{"cpu":"` + strings.Repeat("7", 900_000) + `"}}`),
		"1,900 bad variables":  withContainer(`"env":[` + Repeat(1900, `{"name":"=#"}`) + `]`),
		"4,000 bad variables":  withContainer(`"env":[` + Repeat(4000, `{"name":"=#"}`) + `]`),
		"1,900 bad labels":     badLabels,
		"unknown fields":       withContainer(Repeat(100_000, `"x#":0`)),
		"a long script":        withContainer(`"args":["` + strings.Repeat("x", 3_000_000) + `"]`),
	} {
		for kind, write := range harness.Writes(template) {
			assertRejectedCheaply(t, ns, name+", "+kind, write)
		}
	}
}

func costlyRequests(t *testing.T, ns *harness.Namespace) {
	idleJob(ns)
	patch := func(path string, kind types.PatchType, body string) harness.Request {
		return harness.Request{Method: http.MethodPatch, Path: "/j" + path, ContentType: string(kind), Body: body}
	}
	metadata := func(fields string) harness.Request {
		return patch("", types.MergePatchType, `{"metadata":{`+fields+`}}`)
	}
	create := func(contentType, body string) harness.Request {
		return harness.Request{Method: http.MethodPost, ContentType: contentType, Body: body}
	}
	long := strings.Repeat("x", 900_000)
	aliases := "a: &a " + long[:10_000] + "\nb: &b [" + Repeat(50, "*a") + "]\nc: [" + Repeat(1000, "*b") + "]"
	doubling := `[{"op":"add","path":"/x","value":[{}]},` + Repeat(20, `{"op":"copy","from":"/x","path":"/x/-"}`) + `]`
	for name, request := range map[string]harness.Request{
		"aliases":             create("application/yaml", aliases),
		"aliases in an apply": patch("?fieldManager=test", types.ApplyYAMLPatchType, aliases),
		"aliases in a delete": {Method: http.MethodDelete, Path: "/j", ContentType: "application/yaml", Body: aliases},
		"dense YAML":          create("application/yaml", "a: {"+Repeat(99_000, "a")+"}"),
		"a wrong type": create("application/json",
			withTemplate(withContainer(`"args":[5,"`+long+long+long+`"]`))),
		"a long name": create("application/json",
			`{"metadata":{"name":"`+long+`"},"spec":{"replicaSpecs":{`+Repeat(1900, `"r#":{}`)+`}}}`),
		"a deep and long patch": patch("?fieldValidation=Strict", types.MergePatchType,
			strings.Replace(Nested(31), "{}", `"`+long+long+long+`"`, 1)),
		"a patch just within that": patch("?fieldValidation=Strict", types.MergePatchType,
			strings.Replace(Nested(31), "{}", `"`+long[:640_000]+`"`, 1)),
		"copies":            patch("", types.JSONPatchType, doubling),
		"copies in a scale": patch("/scale", types.JSONPatchType, doubling),
		"operations":        patch("", types.JSONPatchType, "["+Repeat(1_000_000, "{}")+"]"),
		"a repeated container": patch("", types.StrategicMergePatchType,
			withTemplate(`{"spec":{"containers":[`+Repeat(400, `{"name":"ascend","env":[{"name":"V#"}]}`)+`]}}`)),
		"huge replicas": patch("/scale", types.MergePatchType, `{"spec":{"replicas":2147483647}}`),
		"conditions":    patch("/status", types.MergePatchType, `{"status":{"conditions":[`+Repeat(1900, `{}`)+`]}}`),
		"labels":        metadata(`"labels":{` + Repeat(1900, `"!#":"!"`) + `}`),
		"finalizers":    metadata(`"finalizers":[` + Repeat(10_000, `"!#"`) + `]`),
		"owners": metadata(`"ownerReferences":[` +
			Repeat(250, `{"controller":true,"name":"#`+long[:3000]+`"}`) + `]`),
		"a manager": metadata(`"managedFields":[{"operation":"Update","apiVersion":"mindxdl.gitee.com/v1",` +
			`"fieldsType":"FieldsV1","fieldsV1":{"f:spec":{}},"manager":"` + strings.Repeat(`\n`, 100_000) + `"}]`),
		"a fieldManager": patch("?fieldManager="+strings.Repeat("%01", 20_000), types.MergePatchType, `{}`),
		"a selector":     {Method: http.MethodGet, Path: "?labelSelector=" + url.QueryEscape(Repeat(5000, "l#"))},
	} {
		assertRejectedCheaply(t, ns, name, request)
	}
}

func largestJobs(t *testing.T, ns *harness.Namespace) {
	idleJob(ns)
	env := `"env":[` + Repeat(5000, `{"name":"V#","value":"x"}`) + `]`
	template := `{"spec":{"containers":[{"name":"other","image":"i",` + env + `},` +
		`{"name":"ascend","image":"i",` + env + `}]}}`
	for kind, write := range harness.Writes(template) {
		if kind != "strategic patch" {
			answer := sendWithin(t, ns, 3, "10,000 variables, "+kind, write)
			assert.Less(t, answer.Code, 300, "%s: %.500s", kind, answer.Body)
		}
	}

	job := Job(Size(20_000, 8), Elastic(1, 60), Annotation("huawei.com/schedule_policy", "multilevel"),
		Annotation("huawei.com/affinity-config", Repeat(9000, "level#=19997")),
		Annotation("recover-strategy", strings.Repeat(",", 50_000)))
	body, err := json.Marshal(job)
	require.NoError(t, err)
	create := harness.Request{Method: http.MethodPost, Path: "?dryRun=All", ContentType: "application/json"}
	create.Body = strings.Replace(string(body), `"name":"j"`, `"name":"new"`, 1)
	answer := sendWithin(t, ns, 1, "long annotations", create)
	assert.Equal(t, http.StatusCreated, answer.Code, "%.500s", answer.Body)
}

// withVariables gives the Workers so many variables, each of about so many bytes.
func withVariables(count, bytes int) Option {
	return Container(func(container *corev1.Container) {
		for i := range count {
			name := fmt.Sprintf("V%0*d", bytes-len(`{"name":"V"},`), i)
			container.Env = append(container.Env, corev1.EnvVar{Name: name})
		}
	}, "Worker")
}

func managedFieldsDoNotCount(t *testing.T, ns *harness.Namespace) {
	script := Container(func(c *corev1.Container) { c.Args = []string{strings.Repeat("x", 940_000)} }, "Master")
	kept := ns.Create(Job(Named("kept"), Suspended(true), script, withVariables(2500, 40)))
	assert.NotEmpty(t, kept.ManagedFields)
	// The names are in the managedFields too, so together they are past what etcd takes.
	dropped := ns.Create(Job(Named("dropped"), Suspended(true), withVariables(2600, 400)))
	assert.Empty(t, dropped.ManagedFields)

	status := `{"status":{"rankTable":{"state":"initializing","deliveryError":"` + strings.Repeat("x", 250<<10) + `"}}}`
	for _, name := range []string{"kept", "dropped"} {
		ns.AwaitState(name, v1.JobSuspended)
		assert.NoError(t, patchJob(ns, name, status, "status"), "there is room for the largest status")
	}
}

func storedJobRunsOn(t *testing.T, ns *harness.Namespace) {
	job := Job(Suspended(true), Container(func(c *corev1.Container) { c.Args = []string{"marker"} }))
	job.Finalizers = []string{"example.com/held"}
	ns.Create(job)
	ns.AwaitState("j", v1.JobSuspended)
	backup := harness.Run(ns.Tool(t.Context(), "backup"), "").Succeeded(t)
	backup = strings.ReplaceAll(backup, `"marker"`, Repeat(25_000, `"argument-number-#"`))
	harness.Run(ns.Tool(t.Context(), "restore", "--replace"), backup).Succeeded(t)
	ns.KillServer(t)()

	ns.Plugin("resume", "j").Exits(0)
	ns.AwaitReady("j", 3)
	update := func(change func(*v1.AscendJob)) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			job, err := ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
			require.NoError(t, err)
			change(job)
			_, err = ns.Jobs.Update(t.Context(), job, metav1.UpdateOptions{})
			return err
		})
	}
	require.NoError(t, update(func(job *v1.AscendJob) { job.Spec.RunPolicy.Suspend = ptr.To(true) }))
	ns.AwaitPods(0)
	assert.ErrorContains(t, update(Env("ONE", "more")), "40000 values")
	ns.Kubectl("scale", "acjob", "j", "--replicas=1")
	ns.Kubectl("patch", "acjob", "j", "-p", `{"spec":{"runPolicy":{"suspend":false}}}`)
	ns.AwaitReady("j", 2)

	require.NoError(t, ns.Jobs.Delete(t.Context(), "j", metav1.DeleteOptions{}))
	ns.Kubectl("patch", "acjob", "j", "--type=json", "-p", `[{"op":"remove","path":"/metadata/finalizers"}]`)
	_, err := ns.Jobs.Get(t.Context(), "j", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), "%v", err)
}
