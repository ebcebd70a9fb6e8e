#include "api/open/devices.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

#include "base/failure.hpp"
#include "base/split.hpp"
#include "compiler/toolchain/cuda/toolchain.hpp"
#include "runtime/cuda/gpu.hpp"

namespace wootz::api {
namespace {

using Kind = runtime::DeviceRequest::Kind;

bool names_gpu(std::string_view target) { return target.starts_with("cuda") || target.starts_with("sm_"); }

int parse_chip(std::string_view target) {
  constexpr std::string_view prefix = "cuda:sm_";
  const std::string_view digits = target.starts_with(prefix) ? target.substr(prefix.size()) : "";
  int chip = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), chip);
  require(error == std::errc() && end == digits.end() && chip > 0,
          "unknown target '{}'; for a GPU, give cuda, or one chip as in cuda:sm_90", escaped(target));
  require(chip >= codegen::cuda::oldest_chip, "sm_{} is too old: Wootz needs sm_{} (Ampere) or later", chip,
          codegen::cuda::oldest_chip);
  return chip;
}

// In bytes, or zero if it is no unit.
double unit_size(std::string unit) {
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  const std::string_view rest = std::string_view(unit).substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return 0;
  return std::pow(rest == "b" ? 1000.0 : 1024.0, static_cast<double>(power + 1));
}

}  // namespace

std::vector<runtime::Target> parse_targets(const std::vector<std::string>& names) {
  std::set<runtime::Target> targets;
  for (const std::string& name : split_lists(names)) {
    if (!names_gpu(name)) targets.insert(runtime::parse_target(name));
  }
  parse_chips(names);  // No wrong name may pass, whichever of the two a caller uses.
  return {targets.begin(), targets.end()};
}

std::vector<int> parse_chips(const std::vector<std::string>& names) {
  std::set<int> chips;
  for (const std::string& name : split_lists(names)) {
    if (!names_gpu(name)) continue;
    for (const int chip : name == "cuda" ? portable_chips() : std::vector{parse_chip(name)})
      chips.insert(chip);
  }
  return {chips.begin(), chips.end()};
}

int64_t parse_byte_size(std::string_view text) {
  double number = -1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  const double unit = unit_size(std::string(end + (end != text.end() && *end == ' ' ? 1 : 0), text.end()));
  require(error == std::errc() && unit > 0 && number >= 0 && number * unit < 0x1p63,
          "'{}' is not a size; give a number of bytes, or one with a unit as in 512M or 20GiB",
          escaped(text));
  return static_cast<int64_t>(number * unit);
}

compiler::Options DeviceChoice::aim(compiler::Options options) {
  if (request_.kind == Kind::cpu) return options;
  try {
    const int chip = codegen::cuda::compilable_chip(runtime::cuda::Gpu::open(request_.gpu).chip());
    if (std::ranges::count(options.cuda_chips, chip) == 0) options.cuda_chips.push_back(chip);
  } catch (const Failure& failure) {
    if (request_.kind != Kind::automatic || failure.kind() == Failure::Kind::internal) throw;
    request_.kind = Kind::cpu;
    obstacle_ = failure.what();
  }
  return options;
}

LoadedModel DeviceChoice::load(runtime::Program program) const {
  return adopt(std::make_shared<const runtime::Model>(std::move(program), request_));
}

LoadedModel DeviceChoice::adopt(std::shared_ptr<const runtime::Model> model) const {
  std::string notice = obstacle_.empty() ? model->notice() : runtime::fallback_notice(obstacle_);
  return {std::move(model), std::move(notice)};
}

}  // namespace wootz::api
