#include "api/hub/selection.hpp"

#include <set>

#include "api/hub/name.hpp"
#include "base/error.hpp"
#include "base/split.hpp"
#include "language/tokenizer/json_part.hpp"

namespace wootz::hub {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view whole_weights = "model.safetensors";
constexpr std::string_view description_names =
    "config.json generation_config.json tokenizer.json tokenizer_config.json special_tokens_map.json "
    "chat_template.jinja chat_template.json "
    "modules.json sentence_bert_config.json config_sentence_transformers.json";
constexpr std::string_view usual_tags = "q4_k_m q4_0 q8_0";
constexpr std::string_view starts_of_helpers = "mtp- eagle3- dflash- dspark- imatrix";

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// sentence-transformers keeps its later modules in 1_Pooling, 2_Dense and so on.
bool is_of_module(std::string_view path, std::string_view name) {
  const std::vector<std::string_view> parts = split(path, '/');
  const size_t number_end = path.find_first_not_of("0123456789");
  return parts.size() == 2 && parts[1] == name && number_end > 0 && path[number_end] == '_';
}

// How many parts "NAME-00001-of-00003" says that there are. Zero if it is no such name.
int part_count(std::string_view stem) {
  constexpr std::string_view form = "-#####-of-#####";
  const auto fits = [](char c, char wanted) { return wanted == '#' ? is_digit(c) : c == wanted; };
  if (stem.size() < form.size() || !std::ranges::equal(stem.substr(stem.size() - form.size()), form, fits))
    return 0;
  return std::stoi(std::string(stem.substr(stem.size() - 5)));
}

struct GgufModel {
  std::string stem;  // Its path, less the number of the part and the ending.
  int parts = 0;     // Zero unless it is split.

  std::string_view name() const { return std::string_view(stem).substr(stem.rfind('/') + 1); }
  auto operator<=>(const GgufModel&) const = default;
};
using GgufModels = std::vector<GgufModel>;

// Without the projectors for images, the layers that draft tokens and the statistics that come with them.
GgufModels gguf_models(const Files& files) {
  std::set<GgufModel> models;
  for (const auto& [path, file] : files) {
    if (!path.ends_with(".gguf")) continue;
    GgufModel model = {path.substr(0, path.size() - 5)};
    model.parts = part_count(model.stem);
    if (model.parts > 0) model.stem.resize(model.stem.size() - 15);
    const std::string name = in_lower_case(model.name());
    const auto starts_name = [&](std::string_view start) { return name.starts_with(start); };
    if (name.find("mmproj") == npos && std::ranges::none_of(split_words(starts_of_helpers), starts_name))
      models.insert(model);
  }
  return {models.begin(), models.end()};
}

// Q6_K is not in Q6_K_L, nor F16 in BF16.
bool has_tag(std::string_view name, std::string_view tag) {
  for (size_t at = name.find(tag); at != npos; at = name.find(tag, at + 1)) {
    const size_t end = at + tag.size();
    if ((at == 0 || std::string_view("-._/").find(name[at - 1]) != npos) &&
        (end == name.size() || name[end] == '-' || name[end] == '.'))
      return true;
  }
  return false;
}

// The closest matches: by the whole path, else by the whole name, and Q4_K_M before its variant UD-Q4_K_M.
GgufModels with_tag(const GgufModels& models, const std::string& tag) {
  std::map<int, GgufModels> by_distance;
  for (const GgufModel& model : models) {
    const std::string stem = in_lower_case(model.stem), name = in_lower_case(model.name());
    if (stem != tag && !has_tag(name, tag)) continue;
    by_distance[stem == tag ? 0 : name == tag ? 1 : has_tag(name, "ud-" + tag) ? 3 : 2].push_back(model);
  }
  return by_distance.empty() ? GgufModels() : by_distance.begin()->second;
}

std::string listed_names(const std::vector<std::string_view>& all) {
  constexpr size_t most = 40;
  std::string names;
  for (size_t i = 0; i < std::min(all.size(), most); ++i)
    names += (i == 0 ? "" : ", ") + escaped(all[i].substr(0, 200));
  return all.size() > most ? fmt::format("{} and {} more", names, all.size() - most) : names;
}

std::string names_of(const GgufModels& models) {
  std::vector<std::string_view> stems;
  for (const GgufModel& model : models) stems.emplace_back(model.stem);
  return listed_names(stems);
}

std::string onnx_names(const Files& files) {
  std::vector<std::string_view> paths;
  for (const auto& [path, file] : files) {
    if (path.ends_with(".onnx")) paths.emplace_back(path);
  }
  return paths.empty() ? "none" : listed_names(paths);
}

GgufModel choose_gguf(const GgufModels& models, std::string_view tag) {
  require(!models.empty(), "has no GGUF file; leave out ':{}', and quantise the model as it loads", tag);
  GgufModels chosen = tag.empty() ? models : with_tag(models, in_lower_case(tag));
  require(!chosen.empty(), "has no GGUF file with '{}' in its name; it has {}", tag, names_of(models));
  for (const std::string_view usual : split_words(tag.empty() ? usual_tags : "")) {
    if (GgufModels found = with_tag(models, std::string(usual)); !found.empty()) {
      chosen = std::move(found);
      break;
    }
  }
  require(chosen.size() == 1,
          "has several GGUF files that would do; after a colon, give the end of one of {}", names_of(chosen));
  return chosen.front();
}

}  // namespace

bool has_safetensors_model(const Files& files) {
  return files.contains("config.json") && (files.contains(whole_weights) || files.contains(shard_index));
}

bool has_gguf(const Files& files) { return !gguf_models(files).empty(); }

void refuse_without_weights(const Files& files) {
  for (const auto& [path, file] : files) {
    require(!path.starts_with("pytorch_model") && !path.ends_with(".pth"),
            "has its weights only as a pickle, {}, which could run code and is never opened; choose a copy "
            "with safetensors or GGUF files",
            escaped(path.substr(0, 200)));
  }
  const bool has_onnx =
      std::ranges::any_of(files, [](const auto& file) { return file.first.ends_with(".onnx"); });
  fail("has no GGUF file, and no config.json with a model.safetensors{}",
       has_onnx ? "; for an ONNX file, give one of these after a colon: " + onnx_names(files) : "");
}

Paths description_files(const Files& files) {
  const std::vector<std::string_view> names = split_words(description_names);
  Paths paths;
  for (const auto& [path, file] : files) {
    if (std::ranges::count(names, path) > 0 || is_of_module(path, "config.json") ||
        (path.starts_with("additional_chat_templates/") && path.ends_with(".jinja")))
      paths.push_back(path);
  }
  return paths;
}

bool is_sharded(const Files& files) { return !files.contains(whole_weights); }

Paths safetensors_files(const Files& files, std::string_view index) {
  std::set<std::string> paths;
  if (is_sharded(files)) {
    try {
      language::JsonPart::parse(index, [&](const language::JsonPart& root) {
        root["weight_map"].each_member([&](const language::JsonPart& shard) { paths.emplace(shard.text()); });
      });
    } catch (const Error& error) {
      fail("has a bad {}: {}", shard_index, error.what());
    }
  } else {
    paths.emplace(whole_weights);
  }
  for (const std::string& path : paths) {
    require(path.ends_with(".safetensors") && files.contains(path),
            "has no safetensors file '{}', which its index names", escaped(path.substr(0, 200)));
  }
  for (const auto& [path, file] : files)
    if (is_of_module(path, whole_weights)) paths.insert(path);
  return {paths.begin(), paths.end()};
}

Paths gguf_parts(const Files& files, std::string_view tag) {
  const auto [stem, parts] = choose_gguf(gguf_models(files), tag);
  if (parts == 0) return {stem + ".gguf"};
  Paths paths;
  for (int part = 1; part <= parts; ++part) {
    paths.push_back(fmt::format("{}-{:05}-of-{:05}.gguf", stem, part, parts));
    require(files.contains(paths.back()), "has no part {} of {} of {}", part, parts,
            escaped(stem.substr(0, 200)));
  }
  return paths;
}

Paths onnx_files(const Files& files, const std::string& path) {
  if (!files.contains(path)) fail("has no file '{}'; its ONNX files are {}", path, onnx_names(files));
  Paths paths = {path};
  for (const auto& [other, file] : files) {
    if (other.starts_with(path + "_data") || other.starts_with(path + ".data")) paths.push_back(other);
  }
  return paths;
}

}  // namespace wootz::hub
