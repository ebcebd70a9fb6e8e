#include "formats/npy/npz.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"

namespace wootz::npy {
namespace {

constexpr std::string_view suffix = ".npy";

}  // namespace

Npz::Npz(const Bytes& file) : zip_(file) {
  size_t room = file.size() + limits::npz_growth_bytes;
  std::vector<std::string> members = zip_.names();
  std::ranges::sort(members);
  for (const std::string& member : members) {
    require(member.ends_with(suffix),
            "its member '{}' is not an array; save inputs with numpy.save or numpy.savez", escaped(member));
    require(zip_.size(member) <= room,
            "it inflates by more than {} bytes; save it with numpy.savez, uncompressed",
            limits::npz_growth_bytes);
    room -= zip_.size(member);
    names_.push_back(member.substr(0, member.size() - suffix.size()));
  }
  require(!names_.empty(), "it holds no arrays; give them to numpy.savez");
}

NpyArray Npz::read(const std::string& name, int64_t most_elements) const {
  // A smaller one is read whatever its shape, so that the error can show that.
  constexpr size_t cheap_bytes = size_t{1} << 24;
  const std::string member = name + std::string(suffix);
  const size_t bytes = zip_.size(member);
  require(
      bytes <= cheap_bytes || (bytes - cheap_bytes) / sizeof(double) <= static_cast<size_t>(most_elements),
      "its array '{}' has {} bytes, and the input takes at most {} elements", escaped(name), bytes,
      most_elements);
  const Bytes contents = zip_.read(member);
  try {
    return parse_npy(contents);
  } catch (const Error& error) {
    fail("in its array '{}', {}", escaped(name), error.what());
  }
}

}  // namespace wootz::npy
