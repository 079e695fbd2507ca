package learn

import (
	"hash/maphash"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tranche/tranche/model"
	"github.com/tranche/tranche/model/internal/wire"
)

const (
	// minRoom is the lowest cap that is worth a call, and minLimit the lowest that any model has as its limit.
	minRoom, minLimit = 64, 1000
	maxRooms          = 4096
)

// caps lowers output caps that a server refuses. A lower cap stays within what was reserved.
type caps struct {
	// limit is the model's highest cap, and window the most that input and cap may add up to. 0 is unknown.
	limit, window atomic.Int64

	mutex sync.Mutex
	// rooms holds the cap for each long prompt that was refused, by its digest.
	rooms map[uint64]int
}

var (
	numbers     = regexp.MustCompile(`\d+`)
	namesCap    = regexp.MustCompile(`(?i)max_?(completion_|output_?|new_)?tokens|maximum tokens you requested`)
	namesLimit  = regexp.MustCompile(`(?i)too large|at most|less than|maximum|exceed|range|<=|greater than max`)
	namesWindow = regexp.MustCompile("(?i)(?:maximum context length (?:is|of) |max_model_len=(?:max_total_tokens=)?|`max_new_tokens` must be <= |context limit: [^>]*> )(\\d+)")
	namesInput  = regexp.MustCompile("(\\d+) (?:in the messages|of text input\\b|input tokens|`inputs` tokens|tokens from the input|\\+ \\d+ >)")
	namesMinute = regexp.MustCompile(`Limit (\d+), Requested (\d+)`)
	seed        = maphash.MakeSeed()
)

func (c *caps) fit(request *model.Request) int {
	fitted := request.MaxOutputTokens
	if limit := int(c.limit.Load()); limit > 0 {
		fitted = min(fitted, limit)
	}
	window := int(c.window.Load())
	if window == 0 {
		return fitted
	}
	key := digest(request)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if room, refused := c.rooms[key]; refused {
		return min(fitted, room)
	}
	// Guessing at a long prompt's room would cut answers short. The server's refusal will tell.
	return min(fitted, max(window-int(wire.TextSize(request)+int64(len(request.Schema)))/2-256, window/2))
}

func (c *caps) learn(sent *model.Request, fault *model.Error) bool {
	if fault.Status < http.StatusBadRequest && fault.Status != http.StatusOK || fault.MaybeBilled || fault.Usage != nil ||
		fault.Fault != model.TooLarge && fault.Fault != model.Misconfigured && fault.Fault != model.Rejected {
		return false
	}
	said, limit := fault.Message, sent.MaxOutputTokens
	if found := namesMinute.FindStringSubmatch(said); found != nil {
		// The cap counts against the tokens of a minute.
		window, input := number(found[1]), number(found[2])-limit
		return input >= 0 && c.makeRoom(sent, window, window-input)
	}
	if found := namesWindow.FindStringSubmatch(said); found != nil {
		window, rest := number(found[1]), strings.Replace(said, found[1], "", 1)
		if !slices.Contains(numbers.FindAllString(rest, -1), strconv.Itoa(limit)) {
			return false // The prompt alone is too long.
		}
		room := min(limit, window) / 2
		if input := namesInput.FindStringSubmatch(said); input != nil && !strings.Contains(said, "at least") && window-number(input[1]) < limit {
			room = window - number(input[1])
		} else if limit <= window/2 {
			room = limit / 4
		}
		return c.makeRoom(sent, window, room)
	}
	if !namesCap.MatchString(said) || !namesLimit.MatchString(said) {
		return false
	}
	highest := 0
	for _, digits := range numbers.FindAllString(said, -1) {
		n := number(digits)
		if strings.Contains(said, digits+" (exclusive)") {
			n--
		}
		if n < limit {
			highest = max(highest, n)
		}
	}
	if highest < minLimit || fault.Fault == model.TooLarge && !strings.Contains(said, "at most") {
		return false
	}
	c.limit.Store(int64(highest))
	return true
}

func (c *caps) makeRoom(sent *model.Request, window, room int) bool {
	if room < minRoom || room >= sent.MaxOutputTokens {
		return false
	}
	key := digest(sent)
	c.window.Store(int64(window))
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.rooms == nil || len(c.rooms) >= maxRooms {
		c.rooms = map[uint64]int{}
	}
	c.rooms[key] = room
	return true
}

// number is 0 for digits that no count of tokens has.
func number(digits string) int {
	n, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0
	}
	return int(n)
}

func digest(request *model.Request) uint64 {
	var hash maphash.Hash
	hash.SetSeed(seed)
	for text := range wire.Texts(request) {
		hash.WriteString(text)
	}
	return hash.Sum64()
}
