#pragma once

// The functions that a compiler may call on its own, to copy or clear an aggregate. The toolchain links this
// into every library as a unit of its own, so a library needs no C library. -ffreestanding keeps these loops
// from turning into calls to themselves.

namespace wootz::kernels {

using ByteCount = __SIZE_TYPE__;
struct __attribute__((packed, may_alias)) Chunk {
  unsigned char bytes __attribute__((vector_size(32)));
};

// NOLINTBEGIN(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("hidden"))) void* memset(void* destination, int value, ByteCount size) {
  auto* to = static_cast<unsigned char*>(destination);
  const auto byte = static_cast<unsigned char>(value);
  ByteCount i = 0;
  for (; i + sizeof(Chunk) <= size; i += sizeof(Chunk))
    reinterpret_cast<Chunk*>(to + i)->bytes = Chunk{}.bytes + byte;
  for (; i < size; ++i) to[i] = byte;
  return destination;
}

extern "C" __attribute__((visibility("hidden"))) void* memmove(void* destination, const void* source,
                                                               ByteCount size) {
  auto* to = static_cast<unsigned char*>(destination);
  const auto* from = static_cast<const unsigned char*>(source);
  if (from < to && to < from + size) {
    while (size-- > 0) to[size] = from[size];
    return destination;
  }
  ByteCount i = 0;
  for (; i + sizeof(Chunk) <= size; i += sizeof(Chunk)) {
    reinterpret_cast<Chunk*>(to + i)->bytes = reinterpret_cast<const Chunk*>(from + i)->bytes;
  }
  for (; i < size; ++i) to[i] = from[i];
  return destination;
}

extern "C" __attribute__((visibility("hidden"), alias("memmove"))) void* memcpy(void* destination,
                                                                                const void* source,
                                                                                ByteCount size);
// NOLINTEND(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)

}  // namespace wootz::kernels
