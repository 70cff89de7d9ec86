"""Asks a model one question, as a small program on a Python SDK would. Usage: ask.py SDK [DOTENV_FILE]"""

import sys

MESSAGES = [{"role": "user", "content": "Hello."}]

if len(sys.argv) > 2:
    import dotenv

    dotenv.load_dotenv(sys.argv[2])

match sys.argv[1].split(":"):
    case ["anthropic"]:
        import anthropic

        anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=MESSAGES)
    case ["openai"]:
        import openai

        openai.OpenAI().chat.completions.create(model="m", messages=MESSAGES)
    case ["azure"]:
        import openai

        openai.AzureOpenAI(api_version="2024-10-21").chat.completions.create(model="m", messages=MESSAGES)
    case ["google" | "vertex" as api]:
        from google import genai

        with genai.Client(vertexai=True if api == "vertex" else None) as client:
            client.models.generate_content(model="m", contents="Hello.")
    case ["litellm", model]:
        import litellm

        litellm.completion(model=model, messages=MESSAGES)
    case _:
        sys.exit(__doc__)
