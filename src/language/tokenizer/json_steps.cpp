#include "language/tokenizer/json_steps.hpp"

#include "base/error.hpp"
#include "base/joined.hpp"
#include "language/tokenizer/bert_rules.hpp"
#include "language/tokenizer/bpe_families.hpp"
#include "language/tokenizer/charsmap.hpp"
#include "language/tokenizer/limits.hpp"
#include "language/tokenizer/spelling.hpp"

namespace wootz::language {
namespace {

std::string literal_pattern(std::string_view text) {
  std::string pattern;
  for (; !text.empty(); text.remove_prefix(first_character(text).size))
    pattern += fmt::format(R"(\x{{{:x}}})", uint32_t{first_character(text).code});
  return pattern;
}

Pattern pattern_of(const JsonPart& part) {
  const JsonPart pattern = part["pattern"];
  return Pattern(pattern["String"] ? literal_pattern(pattern["String"].text()) : pattern["Regex"].text());
}

TextStep replacing(const JsonPart& part) {
  return replace_matches(pattern_of(part), short_text(part["content"]));
}

std::string from_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int bit_count = 0;
  for (const char digit : text.substr(0, text.find('='))) {
    const size_t value = digits.find(digit);
    require(value != std::string_view::npos, "precompiled_charsmap is not in base64");
    bits = bits << 6 | static_cast<uint32_t>(value);
    bit_count += 6;
    if (bit_count < 8) continue;
    bit_count -= 8;
    bytes += static_cast<char>(bits >> bit_count);
  }
  return bytes;
}

TextStep stripping(bool left, bool right) {
  return [=](std::string_view text) {
    if (left) text.remove_prefix(leading_space_bytes(text));
    if (right) text.remove_suffix(trailing_space_bytes(text));
    return std::string(text);
  };
}

std::vector<TextStep> normalizer_steps(const JsonPart& part) {
  const std::string_view type = part["type"].text();
  if (type == "NFC") return {to_normal_form(NormalForm::nfc)};
  if (type == "NFD") return {to_normal_form(NormalForm::nfd)};
  if (type == "NFKC") return {to_normal_form(NormalForm::nfkc)};
  if (type == "NFKD") return {to_normal_form(NormalForm::nfkd)};
  if (type == "Lowercase") return {lowercased};
  if (type == "StripAccents") return {replace_matches(Pattern(R"(\pM+)"), "")};
  if (type == "Strip") return {stripping(part["strip_left"].flag(true), part["strip_right"].flag(true))};
  if (type == "Replace") return {replacing(part)};
  if (type == "Prepend") return {replace_matches(Pattern(R"(\A)"), short_text(part["prepend"]))};
  if (type == "Nmt")
    return {replace_matches(Pattern(R"([\x01-\x08\v\x0e-\x1f\x7f\x8f\x9f])"), ""),
            replace_matches(Pattern(R"([\t\n\f\r\u1680\u200b-\u200f\u2028\u2029\u2581\ufeff\ufffd])"), " ")};
  if (type == "Precompiled") {
    std::string charsmap = from_base64(part["precompiled_charsmap"].text(""));
    if (charsmap.empty()) return {};
    return {apply_charsmap_by_grapheme(std::move(charsmap))};
  }
  if (type != "BertNormalizer") refuse_part("normalizer", type);
  const bool lowercases = part["lowercase"].flag(true);
  return bert_normalizer({.cleans = part["clean_text"].flag(true),
                          .spaces_han = part["handle_chinese_chars"].flag(true),
                          .strips_accents = part["strip_accents"].flag(lowercases),
                          .lowercases = lowercases});
}

Delimiters delimiters_of(const JsonPart& part) {
  const std::string_view name = part["behavior"].text("Isolated");
  if (name == "Isolated") return Delimiters::isolated;
  if (name == "Removed") return Delimiters::removed;
  if (name == "MergedWithPrevious") return Delimiters::merged_with_previous;
  if (name == "MergedWithNext") return Delimiters::merged_with_next;
  if (name == "Contiguous") return Delimiters::contiguous;
  refuse_part("behavior", name);
}

std::string_view one_character(const JsonPart& part) {
  const std::string_view text = part.text();
  require(!text.empty() && first_character(text).size == text.size(), "'{}' must be one character",
          part.key());
  return text;
}

// Early files have only the flag.
std::string_view prepend_scheme(const JsonPart& metaspace) {
  const std::string_view scheme = metaspace["prepend_scheme"].text("always");
  if (scheme != "always" && scheme != "first" && scheme != "never") refuse_part("prepend_scheme", scheme);
  return metaspace["add_prefix_space"].flag(true) ? scheme : "never";
}

std::vector<WordStep> metaspace_steps(const JsonPart& part) {
  const std::string_view mark = one_character(part["replacement"]);
  std::vector<WordStep> steps = {spell_spaces_as(mark)};
  if (const std::string_view scheme = prepend_scheme(part); scheme != "never")
    steps.push_back(start_words_with(mark, scheme == "first"));
  if (part["split"].flag(true))
    steps.push_back(split_at(Pattern(literal_pattern(mark)), Delimiters::merged_with_next));
  return steps;
}

std::vector<WordStep> byte_level_steps(const JsonPart& part) {
  std::vector<WordStep> steps;
  if (part["add_prefix_space"].flag(true)) steps.push_back(start_words_with(" ", false));
  if (part["use_regex"].flag(true)) steps.push_back(split_at(Pattern(bpe_family("gpt-2").patterns[0])));
  steps.push_back(spell_bytes());
  return steps;
}

std::vector<WordStep> pre_tokenizer_steps(const JsonPart& part) {
  const std::string_view type = part["type"].text();
  if (type == "ByteLevel") return byte_level_steps(part);
  if (type == "Metaspace") return metaspace_steps(part);
  if (type == "BertPreTokenizer") return bert_pre_tokenizer();
  if (type == "Split") return {split_at(pattern_of(part), delimiters_of(part), part["invert"].flag(false))};
  if (type == "Punctuation") return {split_at(Pattern(punctuation_pattern), delimiters_of(part))};
  if (type == "Digits")
    return {split_at(Pattern(part["individual_digits"].flag(false) ? R"(\pN)" : R"(\pN+)"))};
  if (type == "WhitespaceSplit") return {split_at(Pattern(R"(\s+)"), Delimiters::removed)};
  if (type == "Whitespace")
    return {
        split_at(Pattern(fmt::format(R"([{0}]+|[^{0}\s]+)", word_characters)), Delimiters::removed, true)};
  if (type == "CharDelimiterSplit")
    return {split_at(Pattern(literal_pattern(one_character(part["delimiter"]))), Delimiters::removed)};
  refuse_part("pre_tokenizer", type);
}

PieceStep decoder_step(const JsonPart& part) {
  const std::string_view type = part["type"].text();
  if (type == "ByteLevel") return unspell_bytes();
  if (type == "ByteFallback") return join_byte_tokens();
  if (type == "Fuse") return fuse_pieces();
  if (type == "Replace") return rewrite_pieces(replacing(part));
  if (type == "Metaspace")
    return unmark_spaces(one_character(part["replacement"]), prepend_scheme(part) != "never");
  if (type == "WordPiece")
    return join_word_pieces(short_text(part["prefix"], "##"), part["cleanup"].flag(true));
  if (type == "Strip")
    return strip_pieces(one_character(part["content"]), part["start"].count(), part["stop"].count());
  if (type != "BPEDecoder") refuse_part("decoder", type);
  const std::string_view suffix = short_text(part["suffix"], "</w>");
  require(!suffix.empty(), "the suffix of BPEDecoder is empty");
  return end_words_at(suffix);
}

void gather_parts(const JsonPart& part, std::string_view list_key, size_t& count,
                  std::vector<JsonPart>& parts) {
  require(++count <= limits::tokenizer_steps, "a Sequence of {} has more than the limit of {} parts",
          list_key, limits::tokenizer_steps);
  if (part["type"].text() != "Sequence") return parts.push_back(part);
  part[list_key].each_item([&](const JsonPart& item) { gather_parts(item, list_key, count, parts); });
}

}  // namespace

Normalizer read_normalizer(const JsonPart& part) {
  Normalizer normalizer;
  for (const JsonPart& step : parts_in_sequence(part, "normalizers"))
    normalizer.steps = joined(std::move(normalizer.steps), normalizer_steps(step));
  return normalizer;
}

PreTokenizer read_pre_tokenizer(const JsonPart& part) {
  PreTokenizer pre_tokenizer;
  int respellings = 0;  // Each may double the text, or more.
  for (const JsonPart& step : parts_in_sequence(part, "pretokenizers")) {
    respellings += step["type"].text() == "ByteLevel" || step["type"].text() == "Metaspace" ? 1 : 0;
    require(respellings <= 2, "the pre_tokenizer has more than two parts that are ByteLevel or Metaspace");
    pre_tokenizer.steps = joined(std::move(pre_tokenizer.steps), pre_tokenizer_steps(step));
  }
  return pre_tokenizer;
}

std::vector<PieceStep> read_decoder(const JsonPart& part) {
  if (!part) return {join_with_spaces()};
  std::vector<PieceStep> steps;
  for (const JsonPart& step : parts_in_sequence(part, "decoders")) steps.push_back(decoder_step(step));
  return steps;
}

std::vector<JsonPart> parts_in_sequence(const JsonPart& part, std::string_view list_key) {
  std::vector<JsonPart> parts;
  size_t count = 0;
  if (part) gather_parts(part, list_key, count, parts);
  return parts;
}

void refuse_part(std::string_view role, std::string_view name) {
  fail("the {} '{}' is not supported", role, escaped(name.substr(0, 80)));
}

std::string_view short_text(const JsonPart& part, std::optional<std::string_view> usual) {
  const std::string_view text = usual ? part.text(*usual) : part.text();
  require(text.size() <= limits::replacement_bytes, "'{}' has {} bytes, and at most {} are supported",
          part.key(), text.size(), limits::replacement_bytes);
  return text;
}

}  // namespace wootz::language
