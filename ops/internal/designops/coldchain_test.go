//go:build aimdb

package designops_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha512"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"aimpipe/internal/rig"
	"aimpipe/ops"
)

// What a program logs once it has subscribed, and once it has lost its broker.
const (
	connected    = "connected to the MQTT broker"
	disconnected = "no connection to the MQTT broker"
)

// coldChain is the generated cold chain, with its broker.
type coldChain struct {
	project
	t       *testing.T
	sockets string
	broker  *rig.Broker
	// celsius is the last temperature that a probe was given. Each alarm has another, so that none is taken for an earlier one.
	celsius int
}

func (c *coldChain) socket(name string) string { return filepath.Join(c.sockets, name) }

// run starts a binary, under a name for its socket.
func (c *coldChain) run(binary, name string, env ...string) program {
	c.t.Helper()
	return c.start(c.t, binary, c.socket(name), append([]string{"MQTT_BROKER=" + c.broker.Address}, env...)...)
}

func (c *coldChain) change(steps ...string) {
	c.t.Helper()
	c.confirm(c.Steps("design", "["+strings.Join(steps, ",")+"]").Is("proposal.blocked", "")).OK()
}

func (c *coldChain) setLimits(instance, variant, value string) {
	c.t.Helper()
	c.Call("set_record", fmt.Sprintf(`{"endpoint":%q,"record_name":"limits.%s","value":%s}`, c.socket(instance), variant, value)).OK()
}

func (c *coldChain) await(instance, key, field, want string) {
	c.t.Helper()
	c.eventually(c.t, "get_record", fmt.Sprintf(`{"endpoint":%q,"record_name":%q}`, c.socket(instance), key), field, want)
}

// wantAlarm warms a probe, and waits for the alarm to reach the cloud by way of the gateway.
func (c *coldChain) wantAlarm(variant string) {
	c.t.Helper()
	c.celsius++
	c.put(variant, fmt.Sprint(c.celsius))
	c.await("cloud", "excursion."+variant, "peak_c", fmt.Sprint(c.celsius, ".0"))
}

// wantHeldBackAlarm starts the broker, and waits for the 77 degrees that the node has held back.
// It keeps the node stopped until its readers have subscribed again, so that no load can make them late.
// A node must give its readers three seconds for that. Load can only make it take longer.
func (c *coldChain) wantHeldBackAlarm(node, gateway, cloud program) {
	readers := []program{gateway, cloud}
	must(0, node.command.Process.Signal(syscall.SIGSTOP))
	for _, reader := range readers {
		reader.awaitLog(c.t, disconnected)
	}
	c.broker.Start()
	for _, reader := range readers {
		rig.Eventually(c.t, "a reader subscribes again", func() bool {
			log := reader.log()
			return strings.LastIndex(log, connected) > strings.LastIndex(log, disconnected)
		})
	}
	resumed := time.Now()
	must(0, node.command.Process.Signal(syscall.SIGCONT))
	cloud.awaitLog(c.t, "celsius: 77.0")
	if waited := time.Since(resumed); waited < 3*time.Second {
		c.t.Errorf("the node gave its readers only %v", waited)
	}
	cloud.awaitLog(c.t, "peak_c: 77.0")
}

func (c *coldChain) putNode(crate, task string) {
	c.put(crate+"/src/tasks.rs", strings.ReplaceAll(testdata("coldchain/node.rs"), "TASK", task))
}

func (p project) wantPrivate(t *testing.T, database string) {
	t.Helper()
	for _, ending := range []string{"", "-wal", "-shm"} {
		if mode := must(os.Stat(filepath.Join(p.dir, database+ending))).Mode(); mode.Perm() != 0o600 {
			t.Errorf("%s has the mode %v", database+ending, mode)
		}
	}
}

func TestTheColdChainSurvivesProduction(t *testing.T) {
	secure := newSecureListener(t)
	c := &coldChain{t: t, sockets: rig.Dir(t), broker: rig.Mosquitto(t, secure.settings...), celsius: 10}
	c.project = open(t, ops.Config{AllowWrites: true, DiscoverDirs: []string{c.sockets}})
	c.confirm(c.Call("design", testdata("faults/cold-chain.json"))).OK()
	c.change(`{"op":"propose_edit","params":{"table":"records.connectors","name":"Door","index":0,"set":{"retain":true,"qos":2}}}`,
		`{"op":"propose_edit","params":{"table":"records.connectors","name":"Door","index":1,"set":{"qos":2}}}`)
	c.Call("generate", `{"mode":"project"}`).OK().Is("notes", "[]")
	c.putNode("node-fridge", "sense_fridge")
	c.putNode("node-freezer", "sense_freezer")
	c.put("gateway/src/tasks.rs", testdata("coldchain/gateway.rs"))
	c.put("gateway/tests/alarm.rs", testdata("coldchain/alarm.rs"))
	c.Call("generate", `{}`).OK().Is("stale", "[]").Is("unchecked", "[]")
	c.cargo(t, ".", "test", "--test", "*") // which builds the programs too

	// The node says only once that its door is shut, and the gateway starts after that.
	fridge, cloud := c.run("node-fridge", "fridge"), c.run("cloud", "cloud", "CLOUD_BROKER="+c.broker.Address)
	fridge.awaitLog(t, connected)
	gateway := c.run("gateway", "gateway")
	c.setLimits("gateway", "fridge", `{"max_c":8,"grace_s":30}`)
	c.setLimits("gateway", "freezer", `{"max_c":-15,"grace_s":30}`)
	c.wantAlarm("fridge")
	c.await("gateway", "build", "@this", "7")
	c.wantPrivate(t, "gateway.db")
	c.eventually(t, "history", fmt.Sprintf(`{"endpoint":%q,"record_name":"limits.freezer","since":"1h"}`, c.socket("gateway")), "count", "1")

	t.Log("the gateway restarts, with limits that are older than its history lasts")
	gateway.kill()
	backdate := exec.Command("python3", "-c", `import sqlite3
with sqlite3.connect("gateway.db") as history: history.execute("UPDATE record_history SET stored_at = 1")`)
	backdate.Dir = c.dir
	must(backdate.Output())
	gateway = c.run("gateway", "gateway")
	c.wantAlarm("fridge")
	c.eventually(t, "history", fmt.Sprintf(`{"endpoint":%q,"record_name":"limits.fridge","since":"31d","to":"29d"}`, c.socket("gateway")), "count", "1")

	t.Log("the broker restarts, and the fridge is warm only while it is away")
	must(0, os.Remove(filepath.Join(c.dir, "fridge")))
	c.broker.Kill()
	fridge.awaitLog(t, disconnected)
	c.put("fridge", "77")
	c.await("fridge", "temp.fridge", "celsius", "77.0")
	must(0, os.Remove(filepath.Join(c.dir, "fridge")))
	c.wantHeldBackAlarm(fridge, gateway, cloud)
	c.wantAlarm("fridge")

	t.Log("the gateway restarts, and the broker has forgotten the retained state of the door")
	gateway.kill()
	gateway = c.run("gateway", "gateway")
	c.wantAlarm("fridge")

	t.Log("a node starts late, over TLS, and at first with the wrong password")
	refused := c.run("node-freezer", "freezer", append(secure.env, "MQTT_BROKER=mqtts://node:not-it@"+secure.address)...)
	refused.awaitLog(t, "NotAuthorized")
	refused.kill()
	if strings.Contains(refused.log(), "not-it") {
		t.Error("the password is in the log")
	}
	distrustful := c.run("node-freezer", "freezer", "MQTT_BROKER=mqtts://"+secure.address)
	distrustful.awaitLog(t, "invalid peer certificate")
	distrustful.kill()
	freezer := c.run("node-freezer", "freezer", append(secure.env, "MQTT_BROKER=mqtts://"+secure.address, "MQTT_USERNAME=node", "MQTT_PASSWORD="+brokerPassword)...)
	c.wantAlarm("freezer")

	t.Log("a renamed task is a difference from the running gateway")
	compareGateway := fmt.Sprintf(`{"endpoint":%q,"wait":0}`, c.socket("gateway"))
	c.Call("validate_against_instance", compareGateway).Is("in_sync", "true")
	c.change(`{"op":"propose_edit","params":{"table":"tasks","name":"detect","set":{"name":"judge"}}}`)
	c.Call("validate_against_instance", compareGateway).Is("in_sync", "false").Has(`conflicts.#(severity=="warning").message`, "task judge", "has detect")

	for _, running := range []program{fridge, freezer, gateway, cloud} {
		running.kill()
	}
	c.testTheChangedDesign()
}

// testTheChangedDesign makes one binary of the two nodes, gives the limits a field and an initial value, and lets the cloud set a mode.
func (c *coldChain) testTheChangedDesign() {
	t := c.t
	c.change(
		`{"op":"remove_task","each":["sense_fridge","sense_freezer"],"params":{"task_name":"$item"}}`,
		`{"op":"remove_binary","each":["node-fridge","node-freezer"],"params":{"binary_name":"$item"}}`,
		`{"op":"propose_add_task","params":{"name":"sense","description":"","outputs":[{"record":"Temperature"},{"record":"Door"}]}}`,
		`{"op":"propose_add_binary","params":{"name":"node","description":"","tasks":["sense"],"variant_env":"PLACE"}}`,
		`{"op":"propose_edit","params":{"table":"records.fields","name":"Limits","set":{"name":"owner","type":"String"}}}`,
		`{"op":"propose_edit","params":{"table":"records","name":"Limits","set":{"initial":{"max_c":99,"grace_s":0,"owner":"a \"b\" \\ {c}"}}}}`,
		`{"op":"propose_add_record","params":{"name":"Mode","description":"","buffer":"SingleLatest","key_variants":["mode"],
			"fields":[{"name":"quiet","type":"bool"}],"initial":{"quiet":false},"connectors":[
			{"protocol":"mqtt","direction":"outbound","url":"mqtt://über/all/mode","binary":"cloud","retain":true},
			{"protocol":"mqtt","direction":"inbound","url":"mqtt://über/+/mode","binary":"gateway"}]}}`)
	c.Call("generate", `{}`).Is("stale", `["gateway/src/tasks.rs","gateway/tests/alarm.rs","node-freezer/src/tasks.rs","node-fridge/src/tasks.rs"]`)
	c.put("gateway/src/tasks.rs", strings.Replace(c.get("gateway/src/tasks.rs"), "detect_handler", "judge_handler", 1))
	c.putNode("node", "sense")
	for _, path := range []string{"node-fridge", "node-freezer", "gateway/tests/alarm.rs"} {
		must(0, os.RemoveAll(filepath.Join(c.dir, path)))
	}
	c.Call("generate", `{}`).OK()
	c.Call("generate", `{"check":true}`).Is("stale", "[]").Is("unchecked", "[]")
	c.cargo(t, ".", "test", "--test", "*")

	if out, err := c.command(t, "node", "PLACE=truck").CombinedOutput(); err == nil || !strings.Contains(string(out), "set it to one of fridge, freezer") {
		t.Errorf("an unknown variant gave %v: %s", err, out)
	}
	c.run("node", "fridge", "PLACE=fridge")
	c.run("node", "freezer", "PLACE=freezer")
	gateway := c.run("gateway", "gateway")
	c.run("cloud", "cloud", "CLOUD_BROKER="+c.broker.Address)
	c.wantAlarm("fridge")
	c.wantAlarm("freezer")
	c.await("gateway", "limits.fridge", "[max_c,owner]", `[8.0,"a \"b\" \\ {c}"]`)
	if log := gateway.log(); !strings.Contains(log, "limits.fridge has no field owner") || strings.Contains(log, "grace_s") {
		t.Errorf("the log must name the field that was not stored, and no stored value:\n%s", log)
	}
	c.Call("list_records", fmt.Sprintf(`{"endpoint":%q}`, c.socket("freezer"))).Is("#.record_key", `["temp.freezer","door.freezer"]`)
	c.Call("validate_against_instance", fmt.Sprintf(`{"endpoint":%q,"wait":0}`, c.socket("freezer"))).Is("binary", `"node"`).Is("conflicts", "[]")

	c.await("cloud", "mode", "quiet", "false")
	c.Call("set_record", fmt.Sprintf(`{"endpoint":%q,"record_name":"mode","value":{"quiet":true}}`, c.socket("cloud"))).OK()
	c.await("gateway", "mode", "quiet", "true")
}

const brokerPassword = "p@ss:w/rd"

// secureListener is a second port of the broker, which asks for TLS, a client certificate and a login.
type secureListener struct {
	address string
	// settings are the broker's, and env is a client's.
	settings, env []string
}

func newSecureListener(t *testing.T) secureListener {
	dir := t.TempDir()
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	certificate, key := writeCertificate(dir)

	// This is the form that mosquitto_passwd writes.
	salt, encode := []byte("twelve bytes"), base64.StdEncoding.EncodeToString
	login := fmt.Sprintf("node:$7$101$%s$%s\n", encode(salt), encode(must(pbkdf2.Key(sha512.New, brokerPassword, salt, 101, sha512.Size))))
	passwords := filepath.Join(dir, "passwords")
	must(0, os.WriteFile(passwords, []byte(login), 0o600))
	return secureListener{
		address: free.Addr().String(),
		settings: []string{
			"password_file " + passwords, fmt.Sprintf("listener %d 127.0.0.1", free.Addr().(*net.TCPAddr).Port),
			"cafile " + certificate, "certfile " + certificate, "keyfile " + key, "require_certificate true",
		},
		env: []string{"MQTT_CA_FILE=" + certificate, "MQTT_CERT_FILE=" + certificate, "MQTT_KEY_FILE=" + key},
	}
}

// writeCertificate makes one that is signed by its own key, and serves the broker and the client alike.
func writeCertificate(dir string) (certificatePath, keyPath string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "broker"}, NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.NotBefore = time.Now().AddDate(0, 0, -1)
	write := func(kind string, content []byte) string {
		path := filepath.Join(dir, strings.ReplaceAll(kind, " ", "-"))
		must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return path
	}
	return write("CERTIFICATE", must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))),
		write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key)))
}
