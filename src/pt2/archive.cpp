#include "pt2/archive.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/size_op.hpp"

namespace wootz::pt2 {
namespace {

// Members are in one folder, named after the file as it was first saved.
struct Location {
  std::string root;
  std::string model;
};

[[noreturn]] void refuse(const std::vector<std::string>& names) {
  const auto has = [&](std::string_view part) {
    return std::ranges::any_of(names, [&](const std::string& name) { return name.find(part) != name.npos; });
  };
  constexpr const char* remedy =
      "export the model with torch.export.save(torch.export.export(model, example_inputs), \"model.pt2\")";
  require(!has("data/aotinductor/"), "this is an AOTInductor package, which holds no graph; {}", remedy);
  require(!has("/constants.pkl"), "this is a TorchScript file, not an export; {}", remedy);
  require(!has("/data.pkl"), "this is a torch.save checkpoint, which holds no graph; {}", remedy);
  require(!has("serialized_exported_program.json"),
          "this export is in an old format, with pickled weights; save it again with a current PyTorch");
  fail("this zip file holds no exported program; {}", remedy);
}

Location locate_model(const std::vector<std::string>& names) {
  constexpr std::string_view folder = "models/";
  constexpr std::string_view extension = ".json";
  std::vector<Location> found;
  for (const std::string& name : names) {
    const size_t root_size = name.starts_with(folder) ? 0 : name.find('/') + 1;
    const std::string path = name.substr(root_size);
    if (!path.starts_with(folder) || !path.ends_with(extension)) continue;
    found.push_back({name.substr(0, root_size),
                     path.substr(folder.size(), path.size() - folder.size() - extension.size())});
  }
  if (found.empty()) refuse(names);
  require(found.size() == 1,
          "the archive holds {} programs; save each to its own file with torch.export.save", found.size());
  return found[0];
}

void check_bounds(const std::string& name, const Weight& weight) {
  const TensorMeta& meta = weight.meta;
  const auto number = [&](const SymInt& size) {
    require(size.expression.empty() && size.value >= 0,
            "the archive is damaged: the weight {} has a negative or symbolic size, stride or offset",
            escaped(name));
    return size.value;
  };
  int64_t last = number(meta.storage_offset);
  bool empty = false;
  for (size_t axis = 0; axis < meta.sizes.size(); ++axis) {
    const int64_t extent = number(meta.sizes[axis]);
    empty = empty || extent == 0;
    last = apply(SizeOp::add, last, apply(SizeOp::multiply, extent - 1, number(meta.strides[axis])));
  }
  if (empty) return;
  require(weight.storage.size() > 0,
          "the weight {} has no data; export the model with real weights, not on the meta device",
          escaped(name));
  require(last < static_cast<int64_t>(weight.storage.size()) / byte_size(meta.dtype),
          "the archive is damaged: the weight {} reaches past the {} bytes of its storage", escaped(name),
          weight.storage.size());
}

}  // namespace

Archive::Archive(Bytes file) : zip_(std::move(file)) {
  const auto [root, model] = locate_model(zip_.names());
  require(!zip_.contains(root + "byteorder") || zip_.read(root + "byteorder").text() == "little",
          "the archive has big-endian weights; save it on a little-endian machine");
  require(!zip_.contains(root + "data/weights/" + model + ".pt"),
          "this export is in an old format, with pickled weights; save it again with a current PyTorch");
  program_ = parse_program(zip_.read(root + "models/" + model + ".json").text());
  add_payloads(root + "data/weights/", model + "_weights_config.json");
  add_payloads(root + "data/constants/", model + "_constants_config.json");
}

void Archive::add_payloads(const std::string& folder, const std::string& list) {
  for (auto& [name, payload] : parse_payloads(zip_.read(folder + list).text())) {
    payload.member.insert(0, folder);
    payloads_.emplace(name, std::move(payload));
  }
}

Weight Archive::weight(const std::string& name) {
  const auto found = payloads_.find(name);
  require(found != payloads_.end(), "the archive is damaged: it lacks the weight {}", escaped(name));
  const auto& [member, meta] = found->second;
  if (!meta) {
    fail("the weight {} is a pickled tensor subclass, and Wootz never runs pickle; make it a plain tensor",
         escaped(name));
  }
  require(meta->unsupported.empty(), "the weight {} cannot be read: {} tensors are not supported",
          escaped(name), meta->unsupported);
  if (!storages_.contains(member)) storages_.emplace(member, zip_.borrow(member));
  Weight weight{*meta, member, storages_.at(member)};
  check_bounds(name, weight);
  return weight;
}

}  // namespace wootz::pt2
