from xiao_hei_vln.cli.main import main

if __name__ == "__main__":
    main()
