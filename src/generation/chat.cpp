#include "generation/chat.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/error.hpp"
#include "generation/unicode.hpp"

namespace wootz::generation {

// One conversation on its way to becoming passages. Only markup can hold special tokens.
class ChatWriter {
 public:
  ChatWriter(const ChatTemplate& source, const Tokenizer& tokenizer, std::span<const Message> messages,
             const ChatOptions& options)
      : source_(source), tokenizer_(tokenizer), messages_(messages), options_(options) {}

  const ChatTemplate& source() const { return source_; }
  bool mentions(std::string_view text) const { return source_.mentions(text); }
  const ChatOptions& options() const { return options_; }
  std::span<const Message> messages() const { return messages_; }
  // Removes the first message from messages() if it is the system's.
  std::optional<std::string_view> take_system() {
    if (messages_[0].role != "system") return std::nullopt;
    return std::exchange(messages_, messages_.subspan(1))[0].content;
  }

  ChatWriter& markup(std::string_view text) {
    if (passages_.empty() || !passages_.back().parse_special) passages_.push_back({.parse_special = true});
    passages_.back().text += text;
    return *this;
  }
  ChatWriter& text(std::string_view text) {
    passages_.push_back({std::string(text)});
    return *this;
  }
  ChatWriter& bos() { return token(tokenizer_.bos(), "bos"); }
  ChatWriter& eos() { return token(tokenizer_.eos(), "eos"); }
  std::span<const Passage> passages() const { return passages_; }

 private:
  ChatWriter& token(std::optional<Token> token, std::string_view name) {
    if (!token) fail("the chat template needs tokenizer.ggml.{}_token_id, which the file lacks", name);
    return markup(tokenizer_.piece(*token, true));
  }

  const ChatTemplate& source_;
  const Tokenizer& tokenizer_;
  std::span<const Message> messages_;
  const ChatOptions& options_;
  std::vector<Passage> passages_;
};

namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view supported =
    "ChatML (SmolLM2, Qwen), Llama 2, Llama 3, Mistral, Gemma 3 and Gemma 4";
constexpr std::string_view chatml_system = "<|im_start|>system\n";
constexpr std::string_view llama3_cutoff = "Cutting Knowledge Date: December 2023\n";

void require_alternation(std::span<const Message> messages) {
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string_view expected = i % 2 == 0 ? "user" : "assistant";
    require(messages[i].role == expected,
            "this model needs the user and the assistant to take turns, after an optional system message, "
            "but turn {} is the {}'s",
            i + 1, messages[i].role);
  }
}

std::optional<std::string_view> chatml_default_system(const ChatTemplate& source) {
  for (const std::string_view prose : source.prose())
    if (prose.starts_with(chatml_system))
      return prose.substr(0, prose.find("<|im_end|>")).substr(chatml_system.size());
  return std::nullopt;
}

bool always_thinks(const ChatTemplate& source) {
  return source.mentions("'<|im_start|>assistant\n<think>\n'");
}

std::string_view after_qwen_thoughts(std::string_view reply) {
  constexpr std::string_view closer = "</think>";
  const size_t at = reply.rfind(closer);
  return at == npos ? reply
                    : reply.substr(std::min(reply.find_first_not_of('\n', at + closer.size()), reply.size()));
}

// Other models have other rules for when to open a thought, and which past ones to keep.
bool thinks_unlike_qwen3(const ChatTemplate& source) {
  if (!source.mentions("think>")) return false;
  if (!source.mentions("split('</think>')[-1].lstrip('\n')") || source.mentions("'<think>\n'")) return true;
  return source.mentions("enable_thinking") && !source.mentions("'<think>\n\n</think>\n\n'");
}

void write_chatml(ChatWriter& out) {
  if (const auto system = chatml_default_system(out.source()); system && out.messages()[0].role != "system")
    out.markup(chatml_system).markup(*system).markup("<|im_end|>\n");
  const bool trims = out.mentions("|trim+'<|im_end|>");
  const bool forgets_thoughts = out.mentions("split('</think>')");
  for (const auto& [role, content] : out.messages()) {
    const std::string_view text =
        forgets_thoughts && role == "assistant" ? after_qwen_thoughts(content) : content;
    out.markup("<|im_start|>" + role + "\n").text(trims ? trimmed(text) : text).markup("<|im_end|>\n");
  }
  out.markup("<|im_start|>assistant\n");
  if (always_thinks(out.source()))
    out.markup("<think>\n");
  else if (out.mentions("enable_thinking") && !out.options().thinking.value_or(true))
    out.markup("<think>\n\n</think>\n\n");
}

// Llama 2, and the versions of Mistral, which differ in their spaces and in where the system message goes.
void write_instructions(ChatWriter& out) {
  const bool llama = out.mentions("<<SYS>>");
  const bool trims_replies = out.mentions(".strip()") || out.mentions("|trim");
  const auto space_if = [&](std::string_view code) { return out.mentions(code) ? " " : ""; };
  const auto system = out.take_system();
  const std::span<const Message> turns = out.messages();
  require_alternation(turns);
  const size_t system_turn = out.mentions("loop.last and system_message") ? turns.size() - 1 : 0;

  for (size_t i = 0; i < turns.size(); ++i) {
    std::string text = turns[i].content;
    if (turns[i].role == "assistant") {
      if (out.mentions("' '+content") || out.mentions("' '+message")) out.markup(" ");
      out.text(trims_replies ? trimmed(text) : text);
      out.markup(space_if("' '+eos_token")).eos().markup(space_if("eos_token+' '"));
      continue;
    }
    if (system && i == system_turn)
      text = llama ? fmt::format("<<SYS>>\n{}\n<</SYS>>\n\n{}", *system, text)
                   : fmt::format("{}\n\n{}", *system, text);
    if (i > 0 && out.mentions("bos_token+'[INST]")) out.bos();
    out.markup(space_if("' [INST]")).markup("[INST]").markup(space_if("[INST] "));
    out.text(llama && trims_replies ? trimmed(text) : text).markup(space_if(" [/INST]")).markup("[/INST]");
  }
}

std::string today() {
  constexpr std::string_view months =
      "JanFebMarAprMayJunJulAugSepOctNovDec";  // strftime's follow the locale.
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  return fmt::format("{:02} {} {}", local.tm_mday, months.substr(size_t{3} * local.tm_mon, 3),
                     1900 + local.tm_year);
}

void write_llama3(ChatWriter& out) {
  const auto open = [&](std::string_view role) -> ChatWriter& {
    return out.markup("<|start_header_id|>").markup(role).markup("<|end_header_id|>\n\n");
  };
  if (out.mentions(llama3_cutoff)) {
    std::string date = out.options().date;
    if (date.empty()) date = out.mentions("strftime_now") ? today() : "26 Jul 2024";
    open("system").markup(llama3_cutoff).text("Today Date: " + date + "\n\n");
    out.text(trimmed(out.take_system().value_or(""))).markup("<|eot_id|>");
  }
  for (const auto& [role, content] : out.messages()) open(role).text(trimmed(content)).markup("<|eot_id|>");
  open("assistant");
}

std::string_view gemma_role(std::string_view role) { return role == "assistant" ? "model" : role; }

void write_gemma3(ChatWriter& out) {
  auto system = out.take_system();
  require_alternation(out.messages());
  for (const auto& [role, content] : out.messages()) {
    out.markup("<start_of_turn>").markup(gemma_role(role)).markup("\n");
    if (const auto preface = std::exchange(system, std::nullopt)) out.text(*preface).text("\n\n");
    out.text(trimmed(content)).markup("<end_of_turn>\n");
  }
  out.markup("<start_of_turn>model\n");
}

std::string without_gemma_thoughts(std::string_view reply) {
  constexpr std::string_view closer = "<channel|>";
  std::string said;
  while (!reply.empty()) {
    const std::string_view part = reply.substr(0, reply.find(closer));
    said += part.substr(0, part.find("<|channel>"));
    reply.remove_prefix(std::min(reply.size(), part.size() + closer.size()));
  }
  return said;
}

void write_gemma4(ChatWriter& out) {
  const bool thinks = out.options().thinking.value_or(false);
  if (const auto system = out.take_system(); system || thinks) {
    out.markup("<|turn>system\n");
    if (thinks) out.markup(out.mentions("<|think|>\n") ? "<|think|>\n" : "<|think|>");
    out.text(trimmed(system.value_or(""))).markup("<turn|>\n");
  }
  for (const auto& [role, content] : out.messages()) {
    out.markup("<|turn>").markup(gemma_role(role)).markup("\n");
    out.text(trimmed(role == "assistant" ? without_gemma_thoughts(content) : content)).markup("<turn|>\n");
  }
  out.markup("<|turn>model\n");
  constexpr std::string_view no_thought = "<|channel>thought\n<channel|>";
  if (!thinks && out.mentions(no_thought)) out.markup(no_thought);
}

auto writer_for(const ChatTemplate& source) -> void (*)(ChatWriter&) {
  if (source.mentions("<|im_start|>assistant\n") && source.mentions("<|im_end|>"))
    return thinks_unlike_qwen3(source) ? nullptr : write_chatml;
  if (source.mentions("<|start_header_id|>assistant<|end_header_id|>\n\n")) return write_llama3;
  if (source.mentions("<start_of_turn>model\n")) return write_gemma3;
  if (source.mentions("<|turn>model\n")) return write_gemma4;
  if (source.mentions("[INST]") && source.mentions("[/INST]") && source.mentions("+eos_token") &&
      !source.mentions("[SYSTEM_PROMPT]"))
    return write_instructions;
  return nullptr;
}

std::string_view template_of(const gguf::Metadata& metadata) {
  require(metadata.has("tokenizer.chat_template"),
          "the file has no chat template, so it may be a base model; give it a plain prompt, or use its "
          "instruct version");
  return metadata.text("tokenizer.chat_template");
}

std::string start_of(std::string_view text) {
  return escaped(text.substr(0, 100)) + (text.size() > 100 ? "..." : "");
}

}  // namespace

ChatFormat::ChatFormat(const gguf::Metadata& metadata, Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)), template_(template_of(metadata)), write_(writer_for(template_)) {
  constexpr std::string_view remedy =
      "write the prompt in the model's format yourself, with special tokens parsed";
  require(write_ != nullptr, "the chat template '{}' is not supported; Wootz supports {}. Or {}",
          start_of(template_of(metadata)), supported, remedy);
  // A template that borrows a family's markers and tells the model more is another template.
  for (const std::string& prose : template_.prose()) {
    const bool known = (write_ == write_chatml && prose.starts_with(chatml_system)) ||
                       (write_ == write_llama3 && prose == llama3_cutoff);
    require(known,
            "the chat template is not supported, because it adds the text '{}'; Wootz supports {}. Or {}",
            start_of(prose), supported, remedy);
  }
}

std::vector<Token> ChatFormat::encode(std::span<const Message> messages, const ChatOptions& options) const {
  for (const Message& message : messages)
    require(message.role == "system" || message.role == "user" || message.role == "assistant",
            "the role '{}' is not supported; use system, user or assistant", escaped(message.role));
  require(!messages.empty() && messages.back().role == "user",
          "a conversation must end with a message from the user");
  if (options.thinking && (always_thinks(template_) || !template_.mentions("enable_thinking")))
    require(*options.thinking == always_thinks(template_),
            "this model's chat template cannot turn thinking {}", *options.thinking ? "on" : "off");

  ChatWriter out(template_, tokenizer_, messages, options);
  if (tokenizer_.adds_bos() || (tokenizer_.bos() && template_.mentions("bos_token"))) out.bos();
  write_(out);
  return tokenizer_.encode_passages(out.passages(), true);
}

}  // namespace wootz::generation
