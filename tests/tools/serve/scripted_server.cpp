// scripted_server FILE TIMEOUT_MS REQUESTS CONNECTIONS STEP_MS [KEY]: the server, with the tokenizer and the
// chat template of a GGUF file, and a model that writes what its prompt tells it to.
//
// The last "((1,2,3))" in a prompt lists the tokens of the reply, and -1 makes the model fail. Without a list
// it writes "x" for ever. The latest prompt is left in FILE.prompt. Each byte must have a token, as in
// made_up_tokenizer() of bench/llm/files.py.

#include <fstream>
#include <iostream>
#include <sstream>
#include <thread>

#include "base/file.hpp"
#include "language/engine/generator.hpp"
#include "language/scripted_decoder.hpp"
#include "tools/serve/service.hpp"

namespace {

using namespace wootz::language;
using std::chrono::milliseconds;

constexpr Token first_byte = 3;

Token next_token(std::span<const Token> tokens, Token end) {
  constexpr Token opening[] = {first_byte + '(', first_byte + '('};
  const auto found = std::ranges::find_end(tokens, opening);
  if (found.empty()) return first_byte + 'x';
  std::stringstream list;
  for (auto at = found.end(); *at != first_byte + ')'; ++at) list << static_cast<char>(*at - first_byte);
  std::vector<Token> script;
  for (Token token = 0; list >> token; list.ignore()) script.push_back(token);

  size_t written = std::min(script.size(), tokens.size());
  while (!std::ranges::equal(tokens.last(written), std::span(script).first(written))) --written;
  if (written == script.size()) return end;
  wootz::require(script[written] >= 0, "the script says to fail");
  return script[written];
}

class ObservedDecoder : public ScriptedDecoder {
 public:
  ObservedDecoder(const Tokenizer& tokenizer, std::string prompt_path, milliseconds step_time)
      : ScriptedDecoder(
            tokenizer.size(),
            [end = *tokenizer.eos()](auto tokens, auto logits) { logits[next_token(tokens, end)] = 50; },
            1 << 15),
        tokenizer_(tokenizer),
        prompt_path_(std::move(prompt_path)),
        step_time_(step_time) {}

  Sequence* open(std::span<const Token> tokens, size_t reusable) override {
    std::ofstream(prompt_path_) << tokenizer_.decode(tokens, true);
    return ScriptedDecoder::open(tokens, reusable);
  }

  void step(std::span<const Chunk> chunks, std::span<float> logits, const Poll& poll) override {
    std::this_thread::sleep_for(step_time_);
    ScriptedDecoder::step(chunks, logits, poll);
  }

 private:
  Tokenizer tokenizer_;
  std::string prompt_path_;
  milliseconds step_time_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 6) return 2;
  const wootz::gguf::Metadata metadata(wootz::read_file(argv[1]));
  const auto load = [&](const std::stop_token&) -> wootz::serve::NamedModel {
    auto decoder = std::make_unique<ObservedDecoder>(Tokenizer(metadata), argv[1] + std::string(".prompt"),
                                                     milliseconds(std::stoi(argv[5])));
    const EngineOptions options = {.max_sequences = 2, .speculate = false};
    return {{std::make_unique<Generator>(TokenizerSource{metadata}, std::move(decoder), options)},
            "scripted"};
  };
  const auto log = [](std::string_view message) { std::cerr << message << '\n'; };
  wootz::serve::HttpServer server("127.0.0.1", 0,
                                  {.requests = std::stoul(argv[3]),
                                   .connections = std::stoul(argv[4]),
                                   .timeout = milliseconds(std::stoi(argv[2]))});
  const auto greet = [&](std::string_view) { std::cout << server.url() << '\n' << std::flush; };
  wootz::serve::serve(server, {.source = {load, log},
                               .guard = {.api_key = argc > 6 ? argv[6] : ""},
                               .on_listening = greet,
                               .log_failure = log});
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
