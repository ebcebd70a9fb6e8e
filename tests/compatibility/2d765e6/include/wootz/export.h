#pragma once

// Marks what the shared libraries export. Everything else in them is hidden.
#define WOOTZ_API __attribute__((visibility("default")))
