#include "frontends/pt2/samples.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "formats/zip/zip.hpp"
#include "frontends/pt2/pickle.hpp"

namespace wootz::pt2 {
namespace {

using Id = Pickle::Id;

DType dtype_of_storage(std::string_view global) {
  using enum DType;
  constexpr std::pair<std::string_view, DType> names[] = {
      {"Bool", boolean}, {"Byte", u8},  {"Char", i8},       {"Short", i16}, {"Int", i32},
      {"Long", i64},     {"Half", f16}, {"BFloat16", bf16}, {"Float", f32}, {"Double", f64}};
  for (const auto& [name, dtype] : names) {
    if (global == fmt::format("torch\n{}Storage\n", name)) return dtype;
  }
  fail("one has a dtype that Wootz lacks");
}

// The arguments of the call that rebuilds a tensor, if the object is one.
std::optional<Id> tensor_arguments(const Pickle& pickle, Id id) {
  if (pickle[id].items.empty()) return std::nullopt;
  if (pickle[id].text == "torch._utils\n_rebuild_tensor_v2\n") return pickle.item(id, 0);
  // A tensor with attributes: (function, class, arguments, attributes).
  if (pickle[id].text == "torch._tensor\n_rebuild_from_type_v2\n") return pickle.item(pickle.item(id, 0), 2);
  return std::nullopt;
}

class SampleReader {
 public:
  explicit SampleReader(const Bytes& file) : zip_(file) {
    constexpr std::string_view index = "data.pkl";
    const std::vector<std::string> names = zip_.names();
    const auto name =
        std::ranges::find_if(names, [&](const std::string& one) { return one.ends_with(index); });
    require(name != names.end() && zip_.size(*name) <= limits::sample_pickle_bytes,
            "their list is missing, or has more than {} bytes", limits::sample_pickle_bytes);
    root_ = name->substr(0, name->size() - index.size());
    text_ = zip_.read(*name);
  }

  std::vector<Sample> read(size_t count) {
    const Pickle pickle(text_.text());
    std::vector<Sample> samples;
    std::unordered_map<Id, size_t> firsts;
    std::vector<std::pair<Id, bool>> pending = {{pickle.root(), false}};  // And whether it is in a parameter.
    for (size_t visits = 0; !pending.empty() && samples.size() <= count;) {
      const auto [id, in_parameter] = pending.back();
      pending.pop_back();
      if (const std::optional<Id> arguments = tensor_arguments(pickle, id)) {
        const size_t first = firsts.try_emplace(id, samples.size()).first->second;
        samples.push_back(tensor(pickle, *arguments));
        samples.back().first = first;
        samples.back().is_parameter = in_parameter;
        continue;
      }
      const auto& [text, integer, items] = pickle[id];
      visits += items.size();
      require(visits <= limits::sample_pickle_bytes, "their containers hold each other without end");
      const bool is_parameter = in_parameter || text.starts_with("torch._utils\n_rebuild_parameter");
      for (auto item = items.rbegin(); item != items.rend(); ++item)
        pending.emplace_back(*item, is_parameter);
    }
    require(samples.size() == count, "they are not the {} tensors that the model takes", count);
    return samples;
  }

 private:
  // (storage, offset, sizes, strides, requires_grad, hooks), with ("storage", class, key, device, size).
  Sample tensor(const Pickle& pickle, Id arguments) {
    require(pickle[arguments].items.size() == 6, "one is not a plain tensor");
    const auto numbers = [&](size_t index) {
      const std::vector<Id>& items = pickle[pickle.item(arguments, index)].items;
      require(items.size() <= limits::rank, "one has more than {} axes", limits::rank);
      std::vector<SymInt> values;
      for (const Id item : items) values.push_back({.value = pickle[item].integer});
      return values;
    };
    const Id storage = pickle.item(arguments, 0);
    const TensorMeta meta{.dtype = dtype_of_storage(pickle[pickle.item(storage, 1)].text),
                          .sizes = numbers(2),
                          .strides = numbers(3),
                          .storage_offset = {.value = pickle[pickle.item(arguments, 1)].integer}};
    require(meta.sizes.size() == meta.strides.size(), "the strides of one do not fit its shape");
    const std::string member = fmt::format("{}data/{}", root_, pickle[pickle.item(storage, 2)].text);
    if (!storages_.contains(member)) storages_.emplace(member, zip_.borrow(member));
    return {meta, storages_.at(member)};
  }

  zip::Archive zip_;
  std::string root_;
  Bytes text_;
  std::unordered_map<std::string, Bytes> storages_;
};

}  // namespace

std::vector<Sample> read_samples(const Bytes& file, size_t count) { return SampleReader(file).read(count); }

}  // namespace wootz::pt2
