/* The doctor's document as text: a paragraph for each problem, and one for the rest. */
#pragma once

#include "client/render/render.h"

render_function render_doctor_text;
