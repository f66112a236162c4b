"""The copy of ai_module/ that `xiao-hei kit` writes into the challenge kit."""
