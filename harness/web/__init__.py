"""The server, the image encoding and the static files that both `explore` pages use."""
