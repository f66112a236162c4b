"""The xiao-hei command."""
