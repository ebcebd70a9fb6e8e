#include "api/open/foreign_file.hpp"

#include <algorithm>
#include <initializer_list>

namespace wootz::api {
namespace {

using namespace std::string_view_literals;

bool has_at(std::string_view contents, size_t offset, std::string_view mark) {
  return contents.substr(std::min(offset, contents.size())).starts_with(mark);
}

bool starts_with_any(std::string_view contents, std::initializer_list<std::string_view> marks) {
  return std::ranges::any_of(marks, [&](std::string_view mark) { return contents.starts_with(mark); });
}

// The length of a JSON header in 64 bits, and then that header.
bool is_safetensors(std::string_view contents) { return has_at(contents, 4, "\0\0\0\0{\""sv); }

// gzip, bzip2, xz, Zstandard, 7-Zip or tar.
bool is_packed(std::string_view contents) {
  return starts_with_any(contents, {"\x1f\x8b", "BZh", "\3757zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf"}) ||
         has_at(contents, 257, "ustar");
}

}  // namespace

std::string_view explain_foreign_file(std::string_view contents) {
  if (contents.empty()) return "empty; save or download it again";
  // First, since its length can look like any other mark.
  if (is_safetensors(contents)) {
    return "a safetensors file, which holds weights but no graph; load it into its model, and save that with "
           "torch.export.save, or for a language model name the folder that has its config.json";
  }
  if (starts_with_any(contents, {"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"})) {
    return "a pickle, such as a torch.save checkpoint in its older form, which holds no graph; load it into "
           "its model, and save that with torch.export.save";
  }
  if (has_at(contents, 4, "ORTM"))
    return "in ONNX Runtime's own .ort format, which Wootz does not read; give the .onnx file that it was "
           "made from";
  if (is_packed(contents)) return "compressed or a tar archive; unpack it first";
  if (contents.starts_with("version https://git-lfs"))
    return "a Git LFS pointer, and not the model; run 'git lfs pull', or download the file itself";
  if (starts_with_any(contents, {"<!DOCTYPE html", "<!doctype html", "<html"}))
    return "a web page, and not the model; download the file itself";
  return "not a model in a known format; Wootz reads .pt2 files from torch.export.save, ONNX files, GGUF "
         "files, Hugging Face folders, and its own packages and IR text";
}

}  // namespace wootz::api
