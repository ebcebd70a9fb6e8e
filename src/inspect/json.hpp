#pragma once

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace wootz::inspect {

using Json = nlohmann::ordered_json;

// JSON has no NaN or infinity.
inline Json json_number(double value) {
  return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
}

// It ends with a newline and is safe to show on a terminal, whatever bytes a model's names hold.
inline std::string text_of(const Json& json, int indent = 2) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace wootz::inspect
