package domain_test

import (
	"strings"
	"testing"

	"github.com/tellwatt/tellwatt/internal/bus"
	"github.com/tellwatt/tellwatt/internal/domain"
)

func TestNamesInAnyScriptGetTheirOwnID(t *testing.T) {
	for _, name := range []string{"B\u00fcro 2", "Bu\u0308ro 2", "ＢＵＲＯ\u00a02"} {
		if id := domain.IDFromName(name); id != "buro-2" {
			t.Errorf("%q gave %q", name, id)
		}
	}
	long, taken := strings.Repeat("x", 70), map[string]bool{}
	for _, name := range []string{"Принтер 1", "Робот 1", "1", "打印机", "机器人", "🙂", long + "a", long + "b"} {
		id := domain.IDFromName(name)
		if err := bus.ValidateName(id); err != nil || taken[id] {
			t.Errorf("%q gave %q: %v", name, id, err)
		}
		taken[id] = true
	}
}
