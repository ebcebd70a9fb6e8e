// The process of a contestant in C or C++: driver C|C++ FEATURE [MODEL]. It answers requests as driver.py
// does.

#include <fstream>
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "../timing.hpp"
#include "wootz/jit.hpp"
#include "wootz/llm.h"
#include "wootz/llm.hpp"
#include "wootz/runtime.hpp"

namespace {

using Json = nlohmann::json;
using Texts = std::vector<std::string>;
using wootz::Tensor;

void check(wootz_status status) {
  if (status != WOOTZ_OK) throw std::runtime_error(wootz_llm_error_message());
}

// Times the request's call, and writes the bytes of its last result.
void take_turn(const Json& request, const auto& call, const auto& encode) {
  const double least_seconds = request["least_seconds"];
  if (least_seconds > 0) call();
  std::vector<double> seconds;
  const auto began = wootz::bench::Clock::now();
  while (true) {
    const auto start = wootz::bench::Clock::now();
    const auto result = call();
    seconds.push_back(wootz::bench::seconds_since(start));
    if (wootz::bench::seconds_since(began) < least_seconds) continue;
    std::ofstream(request["output"].get<std::string>()) << encode(result);
    std::ranges::sort(seconds);
    std::cout << seconds[seconds.size() / 2] << '\n' << std::flush;
    return;
  }
}

const auto as_json = [](const Texts& texts) { return Json(texts).dump(); };
const auto as_floats = [](const auto& numbers) {
  const std::vector<float> floats(numbers.begin(), numbers.end());
  return std::string(reinterpret_cast<const char*>(floats.data()), floats.size() * sizeof(float));
};

void for_each_request(const auto& answer) {
  for (std::string line; std::getline(std::cin, line);) answer(Json::parse(line));
}

// A .npy file ends with its elements.
struct Input {
  Input(const Json& file, int64_t element_bytes) : shape(file["shape"]) {
    const int64_t count = std::reduce(shape.begin(), shape.end(), element_bytes, std::multiplies());
    bytes.resize(count);
    std::ifstream(file["path"].get<std::string>()).seekg(-count, std::ios::end).read(bytes.data(), count);
  }

  std::vector<int64_t> shape;
  std::vector<char> bytes;
};

std::vector<const char*> pointers(const Texts& texts) {
  std::vector<const char*> result;
  for (const std::string& text : texts) result.push_back(text.c_str());
  return result;
}

// The C++ classes are inline wrappers, so only the timed call differs.
void run(bool is_c, const std::string& package) {
  wootz::Context context(wootz::Model::load(package));
  const wootz_entry& entry = context.model().entries()[0];
  for_each_request([&](const Json& request) {
    std::vector<Input> files;
    std::vector<wootz_input> inputs;
    for (const wootz_port& port : std::span(entry.inputs, entry.input_count)) {
      const Input& file = files.emplace_back(request["inputs"][files.size()],
                                             byte_size(static_cast<wootz::DType>(port.dtype)));
      inputs.push_back({file.bytes.data(), port.dtype, port.rank, file.shape.data()});
    }
    std::vector<float> result(context.output_layouts(0, inputs)[0].bytes / sizeof(float));
    const wootz_output output{result.data(), result.size() * sizeof(float)};
    const auto call = [&] {
      if (is_c) {
        wootz::throw_on_failure(
            wootz_context_run(context.handle(), 0, inputs.data(), entry.input_count, &output, 1));
      } else {
        context.run(0, inputs, {&output, 1});
      }
      return std::span(result);
    };
    take_turn(request, call, as_floats);
  });
}

void jit() {
  const auto block = wootz::jit([](const Tensor& x, const Tensor& y) { return layer_norm(gelu(x) * y) + x; });
  for_each_request([&](const Json& request) {
    Input x(request["inputs"][0], sizeof(float));
    Input y(request["inputs"][1], sizeof(float));
    const auto borrow = [](Input& input) {
      return Tensor::borrow(input.bytes.data(), wootz::DType::f32, input.shape);
    };
    take_turn(
        request, [&] { return block(borrow(x), borrow(y)); },
        [](const Tensor& result) { return as_floats(result.to_vector<float>()); });
  });
}

void generate_in_cpp(const std::string& model, bool speculate) {
  wootz::LLM llm(model, {.speculate = speculate});
  for_each_request([&](const Json& request) {
    const Texts prompts = request["prompts"];
    const wootz::GenerateOptions options{.max_tokens = request["max_tokens"].get<int64_t>(),
                                         .temperature = 0,
                                         .json_schema = request.value("schema", "")};
    const auto call = [&] {
      Texts texts;
      for (const wootz::Reply& reply : llm.generate_many(prompts, options)) texts.push_back(reply.text);
      return texts;
    };
    take_turn(request, call, as_json);
  });
}

std::unique_ptr<wootz_llm, decltype(&wootz_llm_release)> load_in_c(const std::string& package,
                                                                   uint64_t flags = 0) {
  const wootz_llm_load_options options{.flags = flags};
  wootz_llm* llm = nullptr;
  check(wootz_llm_load_with(package.c_str(), &options, &llm));
  return {llm, wootz_llm_release};
}

void generate_in_c(const std::string& package, bool speculate) {
  const auto llm = load_in_c(package, speculate ? 0 : WOOTZ_LLM_NO_SPECULATION);
  for_each_request([&](const Json& request) {
    const Texts texts = request["prompts"];
    const std::vector<const char*> prompts = pointers(texts);
    const std::string schema = request.value("schema", "");
    wootz_llm_options options = wootz_llm_default_options();
    options.max_tokens = request["max_tokens"];
    options.temperature = 0;
    const wootz_llm_request asked{.prompts = prompts.data(),
                                  .count = prompts.size(),
                                  .options = &options,
                                  .json_schema = schema.empty() ? nullptr : schema.c_str()};
    const auto keep = [](void* replies, const wootz_llm_reply* reply) {
      static_cast<Texts*>(replies)->emplace_back(reply->text);
      return 0;
    };
    const auto call = [&] {
      Texts replies;
      check(wootz_llm_complete(llm.get(), &asked, keep, &replies));
      return replies;
    };
    take_turn(request, call, as_json);
  });
}

// With a query, these two rerank.
void embed_in_cpp(const std::string& model) {
  const wootz::LLM llm(model);
  for_each_request([&](const Json& request) {
    const Texts texts = request["texts"];
    const std::string query = request.value("query", "");
    take_turn(
        request, [&] { return query.empty() ? llm.embed(texts) : llm.rerank(query, texts); }, as_floats);
  });
}

void embed_in_c(const std::string& package) {
  const auto llm = load_in_c(package);
  uint64_t dimensions = 0;
  check(wootz_llm_dimensions(llm.get(), &dimensions));
  for_each_request([&](const Json& request) {
    const Texts owned = request["texts"];
    const std::vector<const char*> texts = pointers(owned);
    const std::string query = request.value("query", "");
    std::vector<float> result(texts.size() * std::max<uint64_t>(dimensions, 1));
    const auto call = [&] {
      check(query.empty() ? wootz_llm_embed(llm.get(), texts.data(), texts.size(), nullptr, result.data(),
                                            result.size())
                          : wootz_llm_rerank(llm.get(), query.c_str(), texts.data(), texts.size(), nullptr,
                                             result.data()));
      return std::span(result);
    };
    take_turn(request, call, as_floats);
  });
}

void tokenize_in_cpp(const std::string& file) {
  const wootz::Tokenizer tokenizer(file);
  for_each_request([&](const Json& request) {
    const std::string text = request["text"];
    take_turn(request, [&] { return tokenizer.encode(text); }, as_floats);
  });
}

void tokenize_in_c(const std::string& package) {
  wootz_llm_tokenizer* tokenizer = nullptr;
  check(wootz_llm_tokenizer_load(package.c_str(), &tokenizer));
  for_each_request([&](const Json& request) {
    const std::string text = request["text"];
    std::vector<int64_t> ids(text.size());
    const auto call = [&] {
      uint64_t count = 0;
      check(wootz_llm_tokenizer_encode(tokenizer, text.c_str(), nullptr, WOOTZ_LLM_ADD_SPECIAL, ids.size(),
                                       ids.data(), nullptr, &count));
      return std::span(ids).first(count);
    };
    take_turn(request, call, as_floats);
  });
  wootz_llm_tokenizer_release(tokenizer);
}

}  // namespace

int main(int argc, char** argv) try {
  const Texts arguments(argv + 1, argv + argc);
  const bool is_c = arguments.at(0) == "C";
  const std::string& feature = arguments.at(1);
  if (feature == "jit") {
    jit();
  } else if (feature == "run") {
    run(is_c, arguments.at(2));
  } else if (feature == "embed") {
    (is_c ? embed_in_c : embed_in_cpp)(arguments.at(2));
  } else if (feature == "tokenize") {
    (is_c ? tokenize_in_c : tokenize_in_cpp)(arguments.at(2));
  } else {
    (is_c ? generate_in_c : generate_in_cpp)(arguments.at(2), feature == "speculate");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
