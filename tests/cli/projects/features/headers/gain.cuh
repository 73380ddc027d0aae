#pragma once

constexpr float gain = GAIN;
