from tests.models.real_servers import real_llama_server, real_model, real_ollama  # noqa: F401
