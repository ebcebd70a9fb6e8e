#include "tools/serve/openai/writer.hpp"

#include <fmt/format.h>

#include <random>

#include "language/tokenizer/unicode.hpp"

namespace wootz::serve {
namespace {

Json::Members logprob_members(const TokenLogprob& token) {
  std::vector<Json> bytes;
  for (const char byte : token.bytes) bytes.emplace_back(static_cast<uint8_t>(byte));
  return {{"token", token_name(token)}, {"logprob", logprob_number(token)}, {"bytes", bytes}};
}

}  // namespace

void ReplyWriter::send_event(std::string_view data, std::string_view name) {
  if (!name.empty()) events_.append("event: ").append(name).append("\n");
  events_.append("data: ").append(data).append("\n\n");
}

std::unique_ptr<ReplyWriter> make_writer(const CompletionRequest& request, const std::string& model) {
  return request.endpoint == Endpoint::responses ? make_response_writer(request, model)
                                                 : make_choice_writer(request, model);
}

std::string random_id(std::string_view prefix) {
  thread_local std::random_device source;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, source(), source(), source());
}

std::string token_name(const TokenLogprob& token) {
  if (language::valid_utf8(token.bytes) == token.bytes) return token.bytes;
  std::string name = "bytes:";
  for (const char byte : token.bytes) name += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return name;
}

Json logprob_number(const TokenLogprob& token) {
  constexpr float impossible = -9999;  // The API's stand-in for minus infinity, which JSON lacks.
  return token.logprob > impossible && token.logprob < -impossible ? token.logprob : impossible;
}

Json logprob_list(std::span<const Logprobs> tokens) {
  std::vector<Json> list;
  for (const auto& [chosen, top] : tokens) {
    std::vector<Json> likeliest;
    for (const TokenLogprob& token : top) likeliest.push_back(Json::object(logprob_members(token)));
    Json::Members members = logprob_members(chosen);
    members.emplace_back("top_logprobs", likeliest);
    list.push_back(Json::object(members));
  }
  return list;
}

}  // namespace wootz::serve
