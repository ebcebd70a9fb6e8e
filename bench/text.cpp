// text MODEL.gguf TEXT_FILE times the model's tokenizer on a mebibyte of that text and of hard cases, and
// then the sampler. It prints a table of medians.

#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "base/file.hpp"
#include "formats/gguf/file.hpp"
#include "language/sampling/sampler.hpp"
#include "language/tokenizer/tokenizer.hpp"
#include "timing.hpp"

namespace wootz::language {
namespace {

constexpr size_t text_bytes = 1 << 20;

void print_row(std::string_view title, const auto& work) {
  std::cout << fmt::format("| {} | {:.3g} ms |\n", title, 1e3 * bench::median_seconds(work, 9));
}

std::string repeated_text(const char* path) {
  const std::string once(read_file(path).text());
  std::string text = once;
  while (text.size() < text_bytes) text += '\n' + once;
  return text.substr(0, text_bytes);
}

void time_tokenizer(const gguf::File& file, const std::string& prose) {
  const Tokenizer tokenizer(file.metadata());
  print_row(fmt::format("Loading {} tokens", tokenizer.size()), [&] { return Tokenizer(file.metadata()); });
  print_row("Tokenizing 1 MiB of prose", [&] { tokenizer.encode(prose); });
  for (const char letter : {'a', ' ', '1'}) {
    const std::string text(text_bytes, letter);
    print_row(fmt::format("Tokenizing 1 MiB of \"{}\"", letter), [&] { tokenizer.encode(text); });
  }
}

void time_sampler() {
  std::vector<float> logits(1 << 18);
  std::mt19937 random(logits.size());
  std::ranges::generate(logits, [&] { return std::normal_distribution<float>(0, 3)(random); });
  const auto time = [&](std::string_view title, const Sampling& settings) {
    Sampler sampler(settings);
    print_row(title, [&] { sampler.sample(logits); });
  };
  time("Sampling from 262,144 logits: greedy", {.temperature = 0});
  time("With top-k 40, top-p 0.95 and min-p 0.05", {.top_k = 40, .top_p = 0.95, .min_p = 0.05});
  time("With top-p 0.95 alone", {.top_p = 0.95});
}

}  // namespace
}  // namespace wootz::language

int main(int argc, char** argv) {
  using namespace wootz::language;
  try {
    if (argc != 3) throw std::runtime_error("usage: text MODEL.gguf TEXT_FILE");
    std::cout << "| Work | Time |\n|---|---|\n";
    time_tokenizer(wootz::gguf::File(argv[1]), repeated_text(argv[2]));
    time_sampler();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
