"""Serves the demo's scripted model on loopback, so that docs/walkthrough.md needs no key.

It prints the command that points an agent at the model, and serves until Ctrl-C.
"""

import contextlib
import threading

from shelfscope.app.demo_model import serving_the_support_model


def main() -> None:
    with contextlib.suppress(KeyboardInterrupt), serving_the_support_model() as url:
        print("The scripted model runs until Ctrl-C. Paste this into another terminal:")
        print(f"export ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=placeholder", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
