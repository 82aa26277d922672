"""The look of both pages. Its fonts are the system's, so nothing is fetched."""

import gradio as gr
from gradio.themes import Font

THEME = gr.themes.Default(
    primary_hue="teal",
    secondary_hue="teal",
    neutral_hue="slate",
    radius_size="lg",
    font=[Font(name) for name in ("system-ui", "Segoe UI", "Roboto", "sans-serif")],
    font_mono=[Font(name) for name in ("ui-monospace", "Consolas", "monospace")],
).set(
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_hover="*primary_800",
    button_primary_border_color="*primary_700",
)
