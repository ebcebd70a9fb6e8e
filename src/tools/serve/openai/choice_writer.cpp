// Chat completions and completions, which differ only in what a choice holds.

#include <algorithm>
#include <ctime>

#include "tools/serve/openai/writer.hpp"

namespace wootz::serve {
namespace {

size_t characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

Json call_json(const ToolCall& call, bool is_delta) {
  Json::Members members;
  Json::Members function;
  if (is_delta) members.emplace_back("index", call.index);
  // Clients join the deltas' strings, so only a call's first may have these.
  if (!call.id.empty()) {
    members.insert(members.end(), {{"id", call.id}, {"type", "function"}});
    function.emplace_back("name", call.name);
  }
  function.emplace_back("arguments", call.arguments);
  members.emplace_back("function", Json::object(function));
  return Json::object(members);
}

class ChoiceWriter : public ReplyWriter {
 public:
  ChoiceWriter(const CompletionRequest& request, std::string model)
      : is_chat_(request.endpoint == Endpoint::chat),
        streams_(request.stream),
        streams_usage_(request.streams_usage),
        has_logprobs_(request.options.logprobs.has_value()),
        has_tools_(!request.options.chat.tools.empty()),
        choices_per_prompt_(request.options.n),
        id_(random_id(is_chat_ ? "chatcmpl-" : "cmpl-")),
        model_(std::move(model)),
        choices_(choices_per_prompt_ * std::max<size_t>(request.prompts.size(), 1)) {
    for (const Prompt& prompt : request.prompts) {
      prompt_characters_.push_back(characters_in(prompt.text));
      echoes_.push_back(request.echoes_prompt ? prompt.text : "");
    }
  }

  void add(const Reply& part) override {
    Choice& choice = choices_.at(part.choice);
    if (part.ending) count(part);
    if (!streams_) {
      choice.reply += part;
      return;
    }
    if (is_chat_ && !std::exchange(has_sent_roles_, true)) send_roles();
    send_chunk({choice_json(part, choice)}, Json());
    choice.has_begun = true;
    for (const Logprobs& token : part.logprobs) choice.characters += characters_in(token.chosen.bytes);
  }

  void finish() override {
    if (streams_usage_) send_chunk({}, usage_json());
    send_event("[DONE]");
  }

  void fail(const Refusal& refusal) override { send_event(refusal.json().text()); }

  Json whole() const override {
    std::vector<Json> choices;
    for (const Choice& choice : choices_) choices.push_back(choice_json(choice.reply, choice));
    return envelope(choices, usage_json());
  }

 private:
  struct Choice {
    Reply reply;  // Unless it is streamed.
    bool has_begun = false;
    size_t characters = 0;  // Of the tokens that were streamed.
  };

  void count(const Reply& last) {
    if (last.choice % choices_per_prompt_ == 0) {
      usage_.prompt_tokens += last.usage.prompt_tokens;
      usage_.cached_tokens += last.usage.cached_tokens;
    }
    usage_.completion_tokens += last.usage.completion_tokens;
    usage_.reasoning_tokens += last.usage.reasoning_tokens;
  }

  Json usage_json() const {
    return Json::object(
        {{"prompt_tokens", usage_.prompt_tokens},
         {"completion_tokens", usage_.completion_tokens},
         {"total_tokens", usage_.prompt_tokens + usage_.completion_tokens},
         {"prompt_tokens_details", Json::object({{"cached_tokens", usage_.cached_tokens}})},
         {"completion_tokens_details", Json::object({{"reasoning_tokens", usage_.reasoning_tokens}})}});
  }

  // OpenAI's client takes choices to start in order, and with a chunk that holds nothing of the reply.
  void send_roles() {
    const Json delta = Json::object({{"role", "assistant"}, {"content", has_tools_ ? Json() : Json("")}});
    for (size_t i = 0; i < choices_.size(); ++i) {
      send_chunk(
          {Json::object({{"index", i}, {"delta", delta}, {"logprobs", Json()}, {"finish_reason", Json()}})},
          Json());
    }
  }

  void send_chunk(const std::vector<Json>& choices, const Json& usage) {
    send_event(envelope(choices, usage).text());
  }

  Json envelope(const std::vector<Json>& choices, const Json& usage) const {
    const char* object = !is_chat_  ? "text_completion"
                         : streams_ ? "chat.completion.chunk"
                                    : "chat.completion";
    Json::Members members{
        {"id", id_}, {"object", object}, {"created", created_}, {"model", model_}, {"choices", choices}};
    if (!streams_ || streams_usage_) members.emplace_back("usage", usage);
    return Json::object(members);
  }

  // `reply` is a whole one, or the part that follows what `choice` has streamed.
  Json choice_json(const Reply& reply, const Choice& choice) const {
    Json::Members members{{"index", reply.choice}};
    Json logprobs;
    if (is_chat_) {
      members.emplace_back(streams_ ? "delta" : "message", message_json(reply));
      if (has_logprobs_)
        logprobs = Json::object({{"content", logprob_list(reply.logprobs)}, {"refusal", Json()}});
    } else {
      const size_t prompt = reply.choice / choices_per_prompt_;
      members.emplace_back("text", choice.has_begun ? reply.text : echoes_[prompt] + reply.text);
      if (has_logprobs_)
        logprobs = logprob_columns(reply.logprobs, prompt_characters_[prompt] + choice.characters);
    }
    members.insert(members.end(),
                   {{"logprobs", logprobs},
                    {"finish_reason", reply.ending ? Json(finish_reason(*reply.ending)) : Json()}});
    return Json::object(members);
  }

  Json message_json(const Reply& reply) const {
    Json::Members members;
    if (!streams_) members.emplace_back("role", "assistant");
    if (!streams_ || !reply.text.empty())
      members.emplace_back("content",
                           reply.tool_calls.empty() ? Json(reply.text) : Json::text_or_null(reply.text));
    if (!reply.reasoning.empty()) members.emplace_back("reasoning_content", reply.reasoning);
    std::vector<Json> calls;
    for (const ToolCall& call : reply.tool_calls) calls.push_back(call_json(call, streams_));
    if (!calls.empty()) members.emplace_back("tool_calls", calls);
    if (!streams_) members.emplace_back("refusal", Json());
    return Json::object(members);
  }

  // The older form. `offset` is in characters, from the start of the prompt.
  static Json logprob_columns(std::span<const Logprobs> tokens, size_t offset) {
    std::vector<Json> names, numbers, tops, offsets;
    for (const auto& [chosen, top] : tokens) {
      names.emplace_back(token_name(chosen));
      numbers.push_back(logprob_number(chosen));
      offsets.emplace_back(std::exchange(offset, offset + characters_in(chosen.bytes)));
      std::vector<TokenLogprob> listed = top;
      listed.push_back(chosen);
      std::vector<std::string> keys;
      keys.reserve(listed.size());  // `members` points into it.
      Json::Members members;
      for (const TokenLogprob& token : listed)
        if (std::string key = token_name(token); std::ranges::count(keys, key) == 0)
          members.emplace_back(keys.emplace_back(std::move(key)), logprob_number(token));
      tops.push_back(Json::object(members));
    }
    return Json::object(
        {{"tokens", names}, {"token_logprobs", numbers}, {"top_logprobs", tops}, {"text_offset", offsets}});
  }

  bool is_chat_;
  bool streams_;
  bool streams_usage_;
  bool has_logprobs_;
  bool has_tools_;
  bool has_sent_roles_ = false;
  int64_t choices_per_prompt_;
  std::string id_;
  std::string model_;
  int64_t created_ = std::time(nullptr);
  std::vector<Choice> choices_;
  std::vector<size_t> prompt_characters_;
  std::vector<std::string> echoes_;
  Usage usage_;
};

}  // namespace

std::unique_ptr<ReplyWriter> make_choice_writer(const CompletionRequest& request, const std::string& model) {
  return std::make_unique<ChoiceWriter>(request, model);
}

}  // namespace wootz::serve
