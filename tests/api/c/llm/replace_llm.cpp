// replace_llm c|cpp OLD NEW BAD PROMPT: replaces a language model in the middle of a reply, while other
// threads make replies too. It prints JSON for tests/python/test_replace.py: that reply, the next, and the
// others'.

#include <fstream>
#include <iostream>
#include <mutex>
#include <nlohmann/json.hpp>
#include <set>
#include <thread>

#include "wootz/llm.h"
#include "wootz/llm.hpp"

namespace {

constexpr int64_t context = 128;
constexpr int64_t length = 40;

class ThroughC {
 public:
  explicit ThroughC(const char* path) {
    const wootz_llm_load_options options = {.context = context, .flags = WOOTZ_LLM_MAP};
    check(wootz_llm_load_with(path, &options, &llm_));
  }
  ThroughC(const ThroughC&) = delete;
  ThroughC& operator=(const ThroughC&) = delete;
  ~ThroughC() { wootz_llm_release(llm_); }

  void replace(const char* path) { check(wootz_llm_replace(llm_, path, nullptr)); }

  const char* device() const {
    const char* name = nullptr;
    check(wootz_llm_device(llm_, &name, nullptr));
    return name;
  }

  void generate(const char* prompt, wootz::LLM::OnText on_text) {
    wootz_llm_options options = wootz_llm_default_options();
    options.max_tokens = length;
    options.temperature = 0;
    const auto pass = [](void* function, const char* text, uint64_t bytes) {
      (*static_cast<wootz::LLM::OnText*>(function))({text, bytes});
      return 0;
    };
    check(wootz_llm_generate(llm_, prompt, &options, pass, &on_text, nullptr));
  }

 private:
  static void check(wootz_status status) {
    if (status != WOOTZ_OK) throw std::runtime_error(wootz_llm_error_message());
  }

  wootz_llm* llm_ = nullptr;
};

class ThroughCpp {
 public:
  explicit ThroughCpp(const char* path) : llm_(path, {.context = context, .map = true}) {}

  void replace(const char* path) { llm_.replace(path); }
  const char* device() const { return llm_.device().c_str(); }
  void generate(const char* prompt, const wootz::LLM::OnText& on_text) {
    llm_.generate(prompt, on_text, {.max_tokens = length, .temperature = 0});
  }

 private:
  wootz::LLM llm_;
};

bool is_mapped(const char* path) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(path)) return true;
  }
  return false;
}

template <class Interface>
nlohmann::json observe(const char* old_path, const char* new_path, const char* bad_path, const char* prompt) {
  Interface llm(old_path);
  const char* device = llm.device();
  const auto reply = [&](const std::function<void()>& at_first_text = [] {}) {
    std::string whole;
    llm.generate(prompt, [&](std::string_view text) {
      if (whole.empty()) at_first_text();
      whole += text;
    });
    return whole;
  };

  nlohmann::json seen;
  try {
    llm.replace(bad_path);
  } catch (const std::exception& error) {
    seen["refusal"] = error.what();
  }
  std::mutex mutex;
  std::set<std::string> others;
  {
    std::vector<std::jthread> callers(3);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&](const std::stop_token& stop) {
        for (bool is_last = false; !is_last;) {
          is_last = stop.stop_requested();
          const std::string text = reply();
          const std::scoped_lock lock(mutex);
          others.insert(text);
        }
      });
    }
    seen["during"] = reply([&] {
      llm.replace(new_path);
      seen["mapped during"] = {is_mapped(old_path), is_mapped(new_path)};
    });
    seen["after"] = reply();
  }
  seen["others"] = others;
  seen["mapped after"] = {is_mapped(old_path), is_mapped(new_path)};
  seen["device"] = device;
  return seen;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) return 2;
  const auto through = argv[1] == std::string_view("c") ? observe<ThroughC> : observe<ThroughCpp>;
  std::cout << through(argv[2], argv[3], argv[4], argv[5]);
} catch (const std::exception& error) {
  std::cerr << error.what();
  return 1;
}
