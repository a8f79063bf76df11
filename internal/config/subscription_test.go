package config_test

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSubscriptionIsCheckedAgainstOLMsTypes(t *testing.T) {
	for text, want := range map[string]string{
		"{installPlanAproval: Manual}":                              `line 7: cluster.subscription.installPlanAproval: unknown key; did you mean "installPlanApproval"?`,
		"{installPlanApproval: Never}":                              "is not one of [Automatic Manual]",
		"{name: other}":                                             "is always the package's name",
		"{startingCSV: a.v1}":                                       "move it to that package's subscription",
		"{labels: {a b: c}}":                                        "cluster.subscription.labels.a b",
		"{config: {nodeSelectors: {a: b}}}":                         `did you mean "nodeSelector"`,
		"{config: {resources: {limits: {memory: 1 GB}}}}":           `"1 GB" is not a valid Quantity`,
		"{config: {tolerations: [{tolerationSeconds: soon}]}}":      "tolerationSeconds: expected an integer",
		"{config: {env: [{value: a}]}}":                             "config.env[0]: has no name",
		"{config: {env: {A: b}}}":                                   "config.env[0].A: unknown key",
		"{config: {volumes: [{name: a, configMap: {names: b}}]}}":   `did you mean "name"`,
		"{config: {volumes: [{name: a, secret: {optional: may}}]}}": "expected true or false",
	} {
		if _, err := load(minimal + "cluster: {subscription: " + text + "}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q, for %s", err, want, text)
		}
	}
}

func TestSubscriptionKeepsValuesAsTheyAreTyped(t *testing.T) {
	c := mustLoad(t, minimal+`cluster:
  subscription: &shared
    channel: 4.10
    labels: {gpu: true, 1: 010}
    config:
      env: {name: DAY, value: 2026-01-02}
      tolerations: [{key: a, tolerationSeconds: "30"}]
      volumes: [{name: v, secret: {secretName: s, defaultMode: 0440, optional: yes}}]
packages: [{name: a, subscription: {<<: *shared, startingCSV: a.v1}}]`)
	snapshot, err := c.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	again := mustLoad(t, string(snapshot))
	got, _ := json.Marshal(again.SubscriptionOf("a", nil))
	const want = `{"source":"","sourceNamespace":"","name":"","channel":"4.10","startingCSV":"a.v1","config":{"tolerations":[{"key":"a","tolerationSeconds":30}],` +
		`"env":[{"name":"DAY","value":"2026-01-02"}],"volumes":[{"name":"v","secret":{"secretName":"s","defaultMode":288,"optional":true}}]},"labels":{"1":"010","gpu":"true"}}`
	if string(got) != want || again.Hash() != c.Hash() {
		t.Errorf("got %s, from:\n%s", got, snapshot)
	}
}
