package notify

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/tellwatt/tellwatt/internal/domain"
)

// detectChatScheme gives a webhook URL, as Discord or Slack hands it out, that service's scheme.
func detectChatScheme(address *url.URL) {
	if address.Scheme != "https" {
		return
	}
	switch strings.ToLower(address.Hostname()) {
	case "discord.com", "discordapp.com", "ptb.discord.com", "canary.discord.com":
		address.Scheme = "discord"
	case "hooks.slack.com":
		address.Scheme = "slack"
	}
}

// formatChatText is a message's title and text. Chat services find mentions and links even in plain
// text, so an invisible word joiner breaks them up.
func formatChatText(m domain.Message) string {
	return strings.NewReplacer("@", "@\u2060", "://", ":\u2060//").Replace(joinLines(m.Title, m.Text))
}

// https://core.telegram.org/bots/api#sendmessage. With no parse_mode, nothing is markup.
type telegramMessage struct {
	Chat    string `json:"chat_id"`
	Text    string `json:"text"`
	Silent  bool   `json:"disable_notification"`
	Preview struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options"`
}

func openTelegram(address *url.URL) (sendFunc, error) {
	query, err := parseOptions(address, "chat")
	if err != nil {
		return nil, err
	}
	key, _ := address.User.Password()
	if key == "" || len(query["chat"]) != 1 || query.Get("chat") == "" {
		return nil, errors.New("it needs a bot's token and one chat, as in telegram://123456:KEY@api.telegram.org?chat=ID")
	}
	server := toHTTPURL(address).JoinPath("bot"+address.User.Username()+":"+key, "sendMessage")
	server.User, server.RawQuery = nil, ""
	return func(ctx context.Context, message domain.Message) error {
		m := sanitizeMessage(message)
		body := telegramMessage{Chat: query.Get("chat"), Text: joinLines(formatChatText(m), m.Link), Silent: !isAudible(m)}
		body.Preview.Disabled = true
		err := postJSON(ctx, server, userAgent, body)
		// A group gets a new ID when Telegram makes it a supergroup, which its members hardly notice.
		if deliveryErr, ok := errors.AsType[*deliveryError](err); ok && deliveryErr.migratedChatID != 0 {
			body.Chat = strconv.FormatInt(deliveryErr.migratedChatID, 10)
			return postJSON(ctx, server, userAgent, body)
		}
		return err
	}, nil
}

// https://discord.com/developers/docs/resources/webhook#execute-webhook
type discordMessage struct {
	Content  string `json:"content"`
	Flags    int    `json:"flags"`
	Mentions struct {
		Parse [0]string `json:"parse"`
	} `json:"allowed_mentions"`
}

const (
	discordNoEmbeds   = 1 << 2
	discordSilent     = 1 << 12
	discordMaxContent = 2000
	// Discord may block a client that names itself in any other form.
	discordAgent = "DiscordBot (https://github.com/tellwatt/tellwatt, 1)"
)

// discordModernAPI matches the API versions from 8 on, whose Retry-After is in seconds. Earlier ones,
// and the unversioned URL that Discord hands out, give milliseconds:
// https://github.com/discord/discord-api-docs/issues/2360
var discordModernAPI = regexp.MustCompile(`/v([89]|\d\d+)/`)

func openDiscord(address *url.URL) (sendFunc, error) {
	server, err := parseChatWebhook(address, "thread_id", "wait")
	if err != nil {
		return nil, err
	}
	// Without wait, Discord responds with success even if it drops the message.
	query := server.Query()
	query.Set("wait", "true")
	server.RawQuery = query.Encode()
	return func(ctx context.Context, message domain.Message) error {
		m := sanitizeMessage(message)
		text := truncateText(escapeMarkdown(formatChatText(m)), discordMaxContent-len(m.Link)-1)
		body := discordMessage{Content: joinLines(text, m.Link), Flags: discordNoEmbeds}
		if !isAudible(m) {
			body.Flags |= discordSilent
		}
		err := postJSON(ctx, server, discordAgent, body)
		if deliveryErr, ok := errors.AsType[*deliveryError](err); ok && deliveryErr.status == http.StatusTooManyRequests && !discordModernAPI.MatchString(server.Path) {
			deliveryErr.retryDelay /= 1000
		}
		return err
	}, nil
}

func escapeMarkdown(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\\*_~`|<>#-[]", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return escaped.String()
}

// https://docs.slack.dev/messaging/formatting-message-text
type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func openSlack(address *url.URL) (sendFunc, error) {
	server, err := parseChatWebhook(address)
	if err != nil {
		return nil, err
	}
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	return func(ctx context.Context, message domain.Message) error {
		m := sanitizeMessage(message)
		return postJSON(ctx, server, userAgent, slackMessage{Text: escaper.Replace(joinLines(formatChatText(m), m.Link))})
	}, nil
}

func parseChatWebhook(address *url.URL, keys ...string) (*url.URL, error) {
	if strings.Trim(address.Path, "/") == "" {
		return nil, errors.New("paste the whole webhook URL that the service gave you")
	}
	_, err := parseOptions(address, keys...)
	return toHTTPURL(address), err
}
