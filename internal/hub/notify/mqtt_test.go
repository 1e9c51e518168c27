package notify

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"github.com/tellwatt/tellwatt/internal/domain"
	"github.com/tellwatt/tellwatt/internal/testenv"
)

func TestHomeAssistantDiscoveryAndSensors(t *testing.T) {
	host := testenv.Broker(t, "me", secret)
	url := "mqtt://me:" + secret + "@" + host
	sendMessage(t, url, newAlertMessage("mk4"))

	// This subscriber comes late, as Home Assistant does after a restart.
	messages := make(chan mqtt.Message, 32)
	subscriber := mqtt.NewClient(mqtt.NewClientOptions().AddBroker(url))
	subscriber.Connect().Wait()
	defer subscriber.Disconnect(0)
	if err := waitForToken(t.Context(), subscriber.Subscribe("#", 1, func(_ mqtt.Client, m mqtt.Message) { messages <- m })); err != nil {
		t.Fatal(err)
	}
	latest := map[string]string{}
	receive := func(count int) {
		for range count {
			message := <-messages
			latest[message.Topic()] = string(message.Payload())
		}
	}
	receive(5)
	var alarm entity
	err := json.Unmarshal([]byte(latest["homeassistant/binary_sensor/tellwatt_m1/alarm/config"]), &alarm)
	if err != nil || alarm.Device.Name != "mk4" || latest[alarm.StateTopic] != "ON" {
		t.Fatalf("%v in %v", err, latest)
	}

	sendMessage(t, url+"?discovery=off", domain.Message{Kind: domain.MessageCleared, MachineID: "m1"})
	receive(2)
	if latest[alarm.StateTopic] != "OFF" || !strings.Contains(latest["tellwatt/m1/event"], `"event_type":"cleared"`) {
		t.Errorf("%v", latest)
	}

	err = testenv.Must(Open("mqtt://me:wrong@"+host)).Send(t.Context(), newAlertMessage("mk4"))
	if _, retry := ClassifyError(err); retry || !strings.Contains(fmt.Sprint(err), "password") {
		t.Errorf("retry %v: %v", retry, err)
	}
}

func TestAnyNameMakesItsOwnTopicLevel(t *testing.T) {
	allowed, seen := regexp.MustCompile(`^[\w-]{1,80}$`), map[string]bool{}
	for _, name := range []string{"a-b", "a/b", "a+b", "a#b", "a_b", "é", "è", specialCharacterName, strings.Repeat("x", 999)} {
		level := toTopicLevel(name)
		if !allowed.MatchString(level) || seen[level] {
			t.Errorf("%q gives %q", name, level)
		}
		seen[level] = true
	}
}
