"""An agent behind a websocket, speaking openpi's protocol."""
