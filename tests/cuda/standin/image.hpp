// What the stand-in's NVRTC hands to its driver in place of a cubin or PTX: a shared library for the host.
#pragma once

#include <cstdio>
#include <cstring>
#include <optional>
#include <string>

namespace standin {

struct Image {
  bool is_ptx = false;
  int chip = 0;
  int toolkit_version = 0;  // On the scale of the driver's.
  std::string library;
};

// A cubin starts as an ELF file does and holds zero bytes. PTX is text, with the library in letters.
inline std::string encode(const Image& image) {
  std::string bytes = std::string(image.is_ptx ? "//" : "\177ELF") + " stand-in " +
                      std::to_string(image.chip) + " " + std::to_string(image.toolkit_version) + " " +
                      std::to_string(image.library.size()) + "\n";
  if (!image.is_ptx) return bytes + image.library;
  for (const unsigned char byte : image.library) {
    bytes += static_cast<char>('a' + byte / 16);
    bytes += static_cast<char>('a' + byte % 16);
  }
  return bytes;
}

inline std::optional<Image> decode(const char* bytes) {
  Image image{.is_ptx = bytes[0] == '/'};
  size_t size = 0;
  const std::string header(bytes, strcspn(bytes, "\n"));
  const char* format = image.is_ptx ? "// stand-in %d %d %zu" : "\177ELF stand-in %d %d %zu";
  if (std::sscanf(header.c_str(), format, &image.chip, &image.toolkit_version, &size) != 3) return {};
  const char* body = bytes + header.size() + 1;
  if (!image.is_ptx) {
    image.library.assign(body, size);
    return image;
  }
  if (std::strlen(body) != 2 * size) return {};
  for (; *body != 0; body += 2) image.library += static_cast<char>((body[0] - 'a') * 16 + body[1] - 'a');
  return image;
}

}  // namespace standin
